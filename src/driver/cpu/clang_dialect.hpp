#pragma once

#include <string>
#include <string_view>

namespace reprise::driver::cpu {

/// Rewrites what hipRTC's Clang accepts and GCC does not, in preprocessed source whose line numbers stay:
/// - a call `f<...>(...)` of a template that is declared later, or never if the caller is never instantiated;
/// - a pointer to an array whose initialiser names its own type;
/// - inline assembly that is one of AMD's plain arithmetic instructions.
/// It is for source that has failed, so that other source does not pay for it.
std::string without_clang_dialect(std::string_view source);

}  // namespace reprise::driver::cpu
