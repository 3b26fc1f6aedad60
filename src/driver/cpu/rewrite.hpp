#pragma once

#include <string>
#include <string_view>

namespace reprise::driver::cpu {

/// Turns preprocessed HIP into C++, keeping its line numbers. It does what no macro can: it follows each __global__
/// function with its registration, and points each `extern __shared__` array at the block's memory.
/// A template is registered where it is explicitly instantiated or specialised.
std::string rewrite(std::string_view preprocessed);

}  // namespace reprise::driver::cpu
