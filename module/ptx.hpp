#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "module/code_object.hpp"

// Parses just enough PTX to find its target, kernels and variables. The driver checks the rest.
namespace reprise::ptx {

/// "compute_80", or empty if the text is not PTX. Throws invalid_argument if it stops inside a declaration.
std::string target_of(std::string_view text);
KernelTable kernels_of(std::string_view text);
TypeTable types_of(std::string_view text);
std::vector<std::string> variables_of(std::string_view text);

}  // namespace reprise::ptx
