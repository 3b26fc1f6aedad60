#pragma once

#include <functional>
#include <vector>

#include "graph/recording.hpp"

// Driver graphs that come from other code: captured from a stream, or passed in.
namespace reprise::detail {

/// Captures the work that `work` queues on a new stream.
Handle<driver::hipGraph_t> capture_graph(const Device& owner, const std::function<void(const Stream&)>& work);

std::vector<driver::hipGraphNode_t> nodes_of(const Device& owner, driver::hipGraph_t graph);

/// The graph's kernels, in an order that keeps its edges. They point into the graph. Throws unsupported if it holds
/// other work, whose parameters HIP does not give back in full.
std::vector<driver::hipKernelNodeParams> launches_of(const Device& owner, driver::hipGraph_t graph);

}  // namespace reprise::detail
