#pragma once

#include "reprise/graph.hpp"

// A status is one int32, which a kernel sets when it meets an index that is out of range. A plan's status stays set
// until the host reports it, so it may be an earlier run's. The kernel that advances state, and a user's `failed`
// argument, need to know about this run alone. For them a run has its own status, which is passed on below.
namespace reprise::runtime {

/// If `run_status` is set, copies it to `plan_status`.
void record_status_end(Graph& graph, const Memory& run_status, const Memory& plan_status);

}  // namespace reprise::runtime
