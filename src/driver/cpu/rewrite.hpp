#pragma once

#include <string>
#include <string_view>

namespace reprise::driver::cpu {

/// Turns preprocessed HIP into C++, keeping its line numbers. It does what no macro can: it follows each __global__
/// function with its registration, and points each `extern __shared__` array at the block's memory.
/// A template is registered where it is explicitly instantiated or specialised.
std::string rewrite(std::string_view preprocessed);

/// Clang takes `f<...>(...)` for a call even if it has not seen `f`, and looks for it when the enclosing template is
/// instantiated. GCC does so only if some template has that name. Returns a declaration for each such name, which no
/// call can match.
std::string declarations_for_unseen_templates(std::string_view source);

}  // namespace reprise::driver::cpu
