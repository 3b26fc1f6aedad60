#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "module/includes.hpp"
#include "reprise/argument_type.hpp"

// Parses kernels' parameter types from C++ text. A doubtful type is left unknown, so that no correct program is
// refused.
namespace reprise {

using ParameterTypes = std::vector<detail::ParameterType>;
/// By the kernel's symbol.
using TypeTable = std::map<std::string, ParameterTypes>;

/// From the last parameter list in what a compiler or the demangler printed.
ParameterTypes types_in_signature(std::string_view signature);

/// The types of the kernels that the source declares, by their plain names. This is needed because an `extern "C"`
/// symbol encodes no types. `#if` is not evaluated, so a kernel, alias or macro with two different definitions is
/// unknown.
TypeTable types_in_source(const SourceFiles& files);

}  // namespace reprise
