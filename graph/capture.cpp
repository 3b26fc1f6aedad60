// Importing other libraries' work, by stream capture or as a driver graph, and exporting our graphs as driver graphs.

#include <algorithm>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "graph/executable_state.hpp"
#include "graph/foreign_graph.hpp"
#include "graph/graph_state.hpp"
#include "reprise/native.hpp"

namespace reprise {
namespace {

using detail::DeviceState;
using OwnedGraph = detail::Handle<driver::hipGraph_t>;

Node add_foreign(detail::Recording& recording, OwnedGraph graph, std::vector<Use> uses) {
  const auto foreign = std::make_shared<detail::ForeignGraph>();
  foreign->handle = std::move(graph);
  if (const DeviceState& device = detail::state_of(recording.device); !device.is_amd()) {
    driver::hipGraphNode_t child = nullptr;
    foreign->can_be_child =
        device.hip.hipGraphAddChildGraphNode(&child, detail::make_empty_graph(recording.device).get(), nullptr, 0,
                                             foreign->handle.get()) == driver::hipSuccess;
  }
  if (detail::has_unsafe_replays(recording.device))
    foreign->launches = detail::launches_of(recording.device, foreign->handle.get());
  return recording.add({foreign}, std::move(uses));
}

}  // namespace

Node Graph::capture(const std::function<void(const Stream&)>& work, std::vector<Use> uses) {
  detail::Recording& recording = state_->recording;
  if (!work) fail(ErrorCode::invalid_argument, "the work to capture is empty");
  for (const Use& use : uses) detail::expect_on(recording.device, use.memory);

  if (!detail::captures_launches(recording.device)) {
    fail(ErrorCode::unsupported,
         "cannot capture on {}: its driver ({}) runs a module's kernels at once and leaves them out of the graph; use "
         "Graph::launch with an adopted function, or a newer ROCm",
         recording.device.info().spec, recording.device.info().driver_version);
  }
  return add_foreign(recording, detail::capture_graph(recording.device, work), std::move(uses));
}

Node native::add_graph(Graph& graph, void* native_graph) {
  if (native_graph == nullptr) fail(ErrorCode::invalid_argument, "the native graph is null");
  detail::Recording& recording = detail::recording_of(graph);
  const DeviceState& device = detail::state_of(recording.device);
  device.activate();
  driver::hipGraph_t clone = nullptr;
  REPRISE_HIP(device, hipGraphClone, &clone, static_cast<driver::hipGraph_t>(native_graph));
  return add_foreign(recording, detail::own(recording.device, clone, device.hip.hipGraphDestroy), {});
}

void* native::make_graph(const Executable& executable) {
  detail::ExecutableState& state = *detail::Internal::state(executable);
  if (state.params) {
    fail(ErrorCode::unsupported, "a graph with Params has no native form, since only replay can pass their values");
  }
  const auto is_cooperative = [](const detail::RecordedNode& node) {
    const auto* kernel = std::get_if<detail::KernelNode>(&node.work);
    return kernel != nullptr && kernel->is_cooperative;
  };
  if (state.conditions || std::ranges::any_of(state.nodes, is_cooperative))
    fail(ErrorCode::unsupported,
         "HIP's graphs hold no conditionals or cooperative launches, so this one has no native form");
  const detail::Edges edges = state.edges_are_a_chain ? state.edges : state.find_edges();
  return detail::SourceGraph{state.device, {0, state.nodes, edges}}.handle.release();
}

}  // namespace reprise
