#pragma once

#include <cstdint>

#include "driver/cpu/module.hpp"
#include "driver/types.hpp"

namespace reprise::driver::cpu {

struct Grid {
  const Function* function;
  dim3 blocks;
  dim3 threads;
  unsigned shared_bytes;
  void* const* arguments;
};

/// Runs blocks [first, last) of a grid on the calling thread, one after another. Returns null, or how the kernel
/// misused a wave operation.
///
/// A block's threads take turns, and one gets a fiber of its own only when it has to wait. Each wave runs all the way
/// to the next barrier before the following one starts, so a missing barrier gives a wrong result every time.
const char* run_blocks(const Grid& grid, std::uint64_t first, std::uint64_t last);

}  // namespace reprise::driver::cpu
