#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reprise/device.hpp"

/// Names come from models and may hold any bytes. These keep them text wherever they are written.
namespace reprise::cli {

/// One line for a terminal: control characters become \xNN.
std::string printable(std::string_view text);
/// The same, but line breaks and tabs stay.
std::string printable_lines(std::string_view text);
/// What stands between the quotes of a Graphviz label.
std::string dot_text(std::string_view text);
/// A name for a file inside a folder: punctuation becomes %NN. Different names give different results.
std::string file_stem(std::string_view name);

std::string join(const std::vector<std::string>& parts, std::string_view separator);
/// "cuda:0 (NVIDIA H200)".
std::string describe(const DeviceInfo& device);

/// Throws if anything printed so far could not be written.
void flush_output();

}  // namespace reprise::cli
