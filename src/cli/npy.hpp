#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "reprise/tensor.hpp"

namespace reprise::cli {

/// Reads NumPy's formats 1.0 to 3.0, in either byte order and in C or Fortran order.
Tensor from_npy(std::string_view file);
/// Errors name the file.
Tensor read_npy(const std::filesystem::path& path);

/// NumPy has no bfloat16, so that is written as float32, which holds it exactly.
std::string to_npy(const Tensor& tensor);
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace reprise::cli
