#pragma once

#include "reprise/graph.hpp"

// A status is one int32. A kernel that meets an index out of range sets it to its node's number plus 1, and a loop that
// does not end to the negative of that. A plan's status stays set
// until the host reports it, so it may be an earlier run's. The kernel that advances state, and a user's `failed`
// argument, need to know about this run alone. For them a run has its own status, which is passed on below.
namespace reprise::runtime {

/// If `run_status` is set, copies it to `plan_status`.
void record_status_end(Graph& graph, const Memory& run_status, const Memory& plan_status);

/// What ends a loop on the device, besides its condition.
struct LoopBounds {
  std::size_t iterations = 0;
  Memory stop;  ///< One pinned int32, which the host sets to cancel the run. If empty, failures do not end the loop.
};

/// Adds the loop of node `origin`, which fails the run if it has not ended within its bounds.
void record_loop(Graph& graph, const Memory& condition, Graph body, const LoopBounds& bounds, const Memory& status,
                 int origin);

}  // namespace reprise::runtime
