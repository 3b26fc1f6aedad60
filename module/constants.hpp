#pragma once

#include <string>
#include <string_view>

namespace reprise {

/// NVRTC puts a constant into the same writable section as a `__device__` variable, and a cubin does not tell them
/// apart. This tags the source's constants, so that their symbols do. It covers `constexpr` variables, and `const` ones
/// of built-in types, that are neither `__device__` nor `__constant__`. Line numbers stay.
std::string tag_constants(std::string_view source);

}  // namespace reprise
