#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/printable.hpp"
#include "reprise/device.hpp"

/// Names come from models and may hold any bytes. These keep them text wherever they are written.
namespace reprise::cli {

/// A name for a file inside a folder: punctuation and what is not printable become %NN. Different names give different
/// results.
std::string file_stem(std::string_view name);

inline double mebibytes(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }
std::string join(const std::vector<std::string>& parts, std::string_view separator);
/// "cuda:0 (NVIDIA H200)".
std::string describe(const DeviceInfo& device);

/// Throws if anything printed so far could not be written.
void flush_output();

}  // namespace reprise::cli
