#pragma once

#include "kernels/core/scalar.hpp"

namespace rp {

/// Gives each task to a team of kTeam neighbouring threads, and calls `body(task, member, is_wanted)` in each of them.
/// Teams past the last task repeat it with `is_wanted` false, since every thread must reach the barriers.
template <int kTeam, class Index, class Body>
RP_DEVICE void for_each_task(Index tasks, Index iterations, Body body) {
  for (Index iteration = 0; iteration < iterations; ++iteration) {
    const Index task =
        (static_cast<Index>(blockIdx.x) * iterations + iteration) * static_cast<Index>(blockDim.x / kTeam) +
        static_cast<Index>(threadIdx.x / kTeam);
    if (kTeam == 1 && task >= tasks) return;
    body(min<Index>(task, tasks - 1), static_cast<int>(threadIdx.x % kTeam), task < tasks);
  }
}

}  // namespace rp
