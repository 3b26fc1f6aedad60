#pragma once

#include "runtime/record.hpp"

namespace reprise::runtime {

/// A plan's status stays set until the host reports it, so it cannot tell the device whether the current run has
/// failed. Where that matters, a run's kernels write to a word of its own, which these two put around them.

/// Zeroes `run_status`, one int32 in device memory.
void record_status_start(Graph& graph, const Memory& run_status, ScheduleLoader& loader, Region::Cursor scratch);
/// If `run_status` is set, copies it to `plan_status`.
void record_status_end(Graph& graph, const Memory& run_status, const Memory& plan_status, ScheduleLoader& loader,
                       Region::Cursor scratch);

}  // namespace reprise::runtime
