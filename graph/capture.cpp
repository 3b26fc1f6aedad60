// Work that others describe, by capture or as a driver graph; and our graphs for others.

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "device/stream_state.hpp"
#include "graph/executable_state.hpp"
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
  return recording.add({foreign}, std::move(uses));
}

/// The graph is null unless the status is success.
std::pair<driver::hipError_t, OwnedGraph> end_capture(const Stream& stream) noexcept {
  const DeviceState& device = detail::state_of(stream.device());
  driver::hipGraph_t graph = nullptr;
  device.hip.hipSetDevice(device.ordinal);
  const driver::hipError_t status = device.hip.hipStreamEndCapture(detail::handle_of(stream), &graph);
  return {status,
          detail::own(stream.device(), status == driver::hipSuccess ? graph : nullptr, device.hip.hipGraphDestroy)};
}

}  // namespace

Node Graph::capture(const std::function<void(const Stream&)>& work, std::vector<Use> uses) {
  detail::Recording& recording = state_->recording;
  if (!work) fail(ErrorCode::invalid_argument, "the work to capture is empty");
  for (const Use& use : uses) detail::expect_on(recording.device, use.memory);

  // A stream of its own: several ROCm releases leave one unusable after a capture, above all after a failed one.
  const Stream stream{recording.device};
  const DeviceState& device = detail::state_of(recording.device);
  detail::Internal::state(stream)->is_capturing = true;
  REPRISE_HIP(device, hipStreamBeginCapture, detail::handle_of(stream), driver::hipStreamCaptureModeThreadLocal);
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
  return add_foreign(recording, std::move(graph), std::move(uses));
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
  const detail::Edges edges = state.edges_are_a_chain ? state.edges : state.find_edges();
  return detail::SourceGraph{state.device, {0, state.nodes, edges}}.handle.release();
}

}  // namespace reprise
