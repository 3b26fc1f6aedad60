#pragma once

#include <string>
#include <string_view>

namespace reprise::driver::cpu {

/// Makes preprocessed C++ keep track of where each thread is, so that lanes in different arms of a branch, or different
/// iterations of a loop, do not share a wave operation. Line numbers stay. Only the functions, loops and calls that may
/// lead to a wave operation are touched, and none under `#pragma reprise uniform_waves`.
///
/// Return addresses would not do: the host compiler merges, copies and reorders calls.
std::string track_divergence(std::string_view source);

}  // namespace reprise::driver::cpu
