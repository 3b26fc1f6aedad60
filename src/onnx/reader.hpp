#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "onnx/model.hpp"

/// Errors name the file: ErrorCode::io if it cannot be read, invalid_model if it breaks the format's rules, and
/// unsupported past a limit. A model's values of types that ElementType lacks are listed in Graph::unsupported.
namespace reprise::onnx {

/// Large files stay mapped, and are listed in Model::files.
Model read_model(const std::filesystem::path& path, const Limits& limits = {});
/// Reads a copy of `bytes`. Such a model cannot have external data.
Model read_model_bytes(std::span<const std::byte> bytes, const Limits& limits = {});

/// Reads a TensorProto file, such as the input_0.pb of ONNX's test data.
Tensor read_tensor(const std::filesystem::path& path, const Limits& limits = {});

struct NamedTensor {
  std::string name;  ///< May be empty.
  Tensor tensor;
};
/// The file may also be an OptionalProto that holds a tensor.
NamedTensor read_named_tensor(const std::filesystem::path& path, const Limits& limits = {});
/// Whether the file is an OptionalProto without an element.
bool holds_empty_optional(const std::filesystem::path& path);

}  // namespace reprise::onnx
