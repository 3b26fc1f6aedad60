#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "module/includes.hpp"
#include "reprise/argument_type.hpp"

// Reads kernels' parameter types from C++ text. What is in doubt stays unknown, so that no right program is refused.
namespace reprise {

using ParameterTypes = std::vector<detail::ParameterType>;
/// By the kernel's symbol.
using TypeTable = std::map<std::string, ParameterTypes>;

/// From the last parameter list in what a compiler or the demangler printed.
ParameterTypes types_in_signature(std::string_view signature);

/// Of the kernels that the source declares, by their plain names: an `extern "C"` symbol tells nothing. Conditions are
/// not evaluated, so a kernel, alias or macro with two different definitions is unknown.
TypeTable types_in_source(const SourceFiles& files);

}  // namespace reprise
