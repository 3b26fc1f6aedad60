#pragma once

#include "reprise/graph.hpp"
#include "runtime/region.hpp"
#include "runtime/loader.hpp"

namespace reprise::runtime {

/// Is told roughly how many seconds the next launch takes, and may put an empty graph in the place of the one so far.
using BeforeLaunch = std::function<void(double seconds)>;

/// Adds a schedule's launches to a graph that is a chain. Inputs and outputs that kernels should not use in place go
/// through `scratch`, which is device memory and also holds the arena.
void record_schedule(Graph& graph, const LoadedSchedule& loaded, const std::vector<Memory>& inputs,
                     const std::vector<Memory>& outputs, const Memory& status, Region::Cursor scratch,
                     const BeforeLaunch& before_launch = {});

}  // namespace reprise::runtime
