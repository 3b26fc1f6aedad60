#include "graph/foreign_graph.hpp"

#include <map>
#include <utility>

#include "core/error.hpp"
#include "device/stream_state.hpp"

namespace reprise::detail {
namespace {

using driver::hipGraphNode_t;
using OwnedGraph = Handle<driver::hipGraph_t>;

/// The graph is null unless the status is success.
std::pair<driver::hipError_t, OwnedGraph> end_capture(const Stream& stream) noexcept {
  const DeviceState& device = state_of(stream.device());
  driver::hipGraph_t graph = nullptr;
  device.hip.hipSetDevice(device.ordinal);
  const driver::hipError_t status = device.hip.hipStreamEndCapture(handle_of(stream), &graph);
  return {status, own(stream.device(), status == driver::hipSuccess ? graph : nullptr, device.hip.hipGraphDestroy)};
}

std::vector<hipGraphNode_t> in_order(const Device& owner, driver::hipGraph_t graph) {
  const DeviceState& device = state_of(owner);
  std::size_t count = 0;
  REPRISE_HIP(device, hipGraphGetEdges, graph, nullptr, nullptr, &count);
  std::vector<hipGraphNode_t> from(count);
  std::vector<hipGraphNode_t> to(count);
  if (count > 0) REPRISE_HIP(device, hipGraphGetEdges, graph, from.data(), to.data(), &count);
  std::map<hipGraphNode_t, std::vector<hipGraphNode_t>> successors;
  std::map<hipGraphNode_t, std::size_t> waits;
  for (std::size_t edge = 0; edge < count; ++edge) {
    successors[from[edge]].push_back(to[edge]);
    ++waits[to[edge]];
  }
  std::vector<hipGraphNode_t> order = nodes_of(owner, graph);
  std::erase_if(order, [&](hipGraphNode_t node) { return waits.contains(node); });
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const hipGraphNode_t successor : successors[order[next]]) {
      if (--waits[successor] == 0) order.push_back(successor);
    }
  }
  return order;
}

}  // namespace

OwnedGraph capture_graph(const Device& owner, const std::function<void(const Stream&)>& work) {
  // Use a new stream: several ROCm releases leave a stream unusable after a capture, especially a failed one.
  const Stream stream{owner};
  const DeviceState& device = state_of(owner);
  Internal::state(stream)->is_capturing = true;
  REPRISE_HIP(device, hipStreamBeginCapture, handle_of(stream), driver::hipStreamCaptureModeThreadLocal);
  try {
    work(stream);
  } catch (...) {
    end_capture(stream);
    throw;
  }
  auto [status, graph] = end_capture(stream);
  if (!graph) {
    throw Error{ErrorCode::driver,
                fmt::format("the capture failed on {} with {}; captured work may not allocate, free or wait, and must "
                            "join every stream that it forks",
                            device.info.spec, device.hip.hipGetErrorName(status)),
                "hipStreamEndCapture"};
  }
  return std::move(graph);
}

std::vector<hipGraphNode_t> nodes_of(const Device& owner, driver::hipGraph_t graph) {
  const DeviceState& device = state_of(owner);
  std::size_t count = 0;
  REPRISE_HIP(device, hipGraphGetNodes, graph, nullptr, &count);
  std::vector<hipGraphNode_t> nodes(count);
  if (count > 0) REPRISE_HIP(device, hipGraphGetNodes, graph, nodes.data(), &count);
  return nodes;
}

std::vector<driver::hipKernelNodeParams> launches_of(const Device& owner, driver::hipGraph_t graph) {
  const DeviceState& device = state_of(owner);
  std::vector<driver::hipKernelNodeParams> launches;
  for (const hipGraphNode_t node : in_order(owner, graph)) {
    driver::hipGraphNodeType type{};
    REPRISE_HIP(device, hipGraphNodeGetType, node, &type);
    if (type == driver::hipGraphNodeTypeEmpty) continue;
    if (type != driver::hipGraphNodeTypeKernel) {
      fail(ErrorCode::unsupported,
           "graphs can hang or give wrong results with {}, so captured work and native graphs may hold only kernels; "
           "add copies, fills and callbacks through Graph's own calls, or use HIP 7.13 or later",
           device.info.driver_version);
    }
    driver::hipKernelNodeParams& launch = launches.emplace_back();
    REPRISE_HIP(device, hipGraphKernelNodeGetParams, node, &launch);
    if (device.extensions.module_function != nullptr) launch.func = device.extensions.module_function(launch.func);
  }
  return launches;
}

}  // namespace reprise::detail
