#pragma once

#include <atomic>
#include <barrier>
#include <cstdint>
#include <string>

#include "driver/cpu/module.hpp"
#include "driver/types.hpp"

namespace reprise::driver::cpu {

/// What the blocks of a cooperative launch share. Each has a host thread.
struct Cooperation {
  std::barrier<> barrier;
  std::atomic<bool> has_failed = false;
};

struct Grid {
  const Function* function;
  dim3 blocks;
  dim3 threads;
  unsigned shared_bytes;
  void* const* arguments;
  Cooperation* cooperation = nullptr;
};

/// Runs blocks [first, last) of a grid on the calling thread, one after another. Returns why the kernel failed, if
/// it did.
///
/// A block's threads take turns, and one gets a fiber of its own only when it has to wait. Each wave runs all the way
/// to the next barrier before the following one starts, so a missing barrier gives a wrong result every time.
std::string run_blocks(const Grid& grid, std::uint64_t first, std::uint64_t last);

// For CodeObject.
void wait_for_grid(void* scheduler);
bool is_cooperative(void* scheduler);

}  // namespace reprise::driver::cpu
