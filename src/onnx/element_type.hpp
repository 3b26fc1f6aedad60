#pragma once

#include <cstdint>
#include <string_view>

#include "reprise/element_type.hpp"

namespace reprise::onnx {

/// The type with this TensorProto.DataType number. `owner` says whose type it is, for the error.
ElementType element_type_from(std::int64_t number, std::string_view owner);

}  // namespace reprise::onnx
