#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reprise/element_type.hpp"

namespace reprise::onnx {

/// The name of a TensorProto.DataType that ElementType lacks, or nothing.
std::optional<std::string> lacking_type(std::int64_t number);

/// The type with this TensorProto.DataType number. `owner` says whose type it is, for the error.
ElementType element_type_from(std::int64_t number, std::string_view owner);

}  // namespace reprise::onnx
