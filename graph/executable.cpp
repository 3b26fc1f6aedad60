#include "reprise/executable.hpp"

#include <optional>

#include "core/error.hpp"
#include "device/stream_state.hpp"
#include "graph/edges.hpp"
#include "graph/graph_cache.hpp"
#include "graph/param_block.hpp"
#include "graph/recording.hpp"
#include "graph/services.hpp"

namespace reprise {
namespace detail {
namespace {

/// The nodes as the driver gets them: behind the head node if there are Params, and with their final edges.
std::vector<KernelNode> lower(const Recording& recording, const std::optional<ParamBlock>& params) {
  std::vector<KernelNode> nodes = recording.nodes;
  if (params) {
    for (KernelNode& node : nodes) {
      for (std::size_t& dependency : node.dependencies) ++dependency;
    }
    for (const Recording::ParamUse& use : recording.param_uses) {
      KernelNode& node = nodes[use.node];
      node.arguments.set_pointer(use.argument, params->address_of(use.param));
      if (node.dependencies.empty() || node.dependencies.front() != 0) {
        node.dependencies.insert(node.dependencies.begin(), 0);
      }
    }
    nodes.insert(nodes.begin(), params->head_node());
  }
  if (recording.chain) {
    chain(nodes);
  } else {
    drop_implied_edges(nodes);
  }
  return nodes;
}

}  // namespace

struct ExecutableState {
  explicit ExecutableState(const Recording& recording) : device{recording.device}, memory{recording.memory} {
    if (recording.nodes.empty()) return;
    const Stream& setup = setup_stream_of(device);
    if (!recording.params.empty()) params.emplace(recording.params, setup);
    graph = graph_cache::acquire(device, lower(recording, params));
    for (const KernelNode& node : graph->nodes()) arguments.push_back(node.arguments.pointers());
    // So that the first replay is as quick as the rest.
    const DeviceState& state = state_of(device);
    if (state.hip.hipGraphUpload != nullptr) REPRISE_HIP(state, hipGraphUpload, graph->handle(), handle_of(setup));
    setup.wait();
  }
  ExecutableState(const ExecutableState&) = delete;
  ExecutableState& operator=(const ExecutableState&) = delete;

  ~ExecutableState() {
    if (last_stream) Internal::state(*last_stream)->drain();
    if (graph) graph_cache::release(std::move(graph));
  }

  /// All that a run needs before its first node is queued.
  const DeviceState& begin_run(const Stream& stream) {
    const DeviceState& state = state_of(device);
    state.activate();
    if (last_stream != stream) [[unlikely]]
      move_to(stream);
    if (params) params->stage(stream);
    return state;
  }

  /// Orders `stream` behind the runs so far.
  void move_to(const Stream& stream) {
    if (stream.device() != device) {
      fail(ErrorCode::invalid_argument, "a graph for {} cannot run on a stream of {}", device.info().spec,
           stream.device().info().spec);
    }
    if (last_stream) {
      if (!handover) handover = make_event(device);
      REPRISE_HIP(state_of(device), hipEventRecord, handover.get(), handle_of(*last_stream));
      REPRISE_HIP(state_of(device), hipStreamWaitEvent, handle_of(stream), handover.get(), 0);
    }
    last_stream = stream;
  }

  Device device;
  std::vector<Memory> memory;
  std::optional<ParamBlock> params;
  std::unique_ptr<DriverGraph> graph;         ///< Null if there are no nodes.
  std::vector<std::vector<void*>> arguments;  ///< Of each node, for plain launches.
  std::optional<Stream> last_stream;
  Handle<driver::hipEvent_t> handover;
};

Executable instantiate(const Recording& recording) {
  return Internal::make<Executable>(std::make_unique<ExecutableState>(recording));
}

}  // namespace detail

Executable::Executable(std::unique_ptr<detail::ExecutableState> state) : state_{std::move(state)} {}
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

Completion Executable::replay(const Stream& stream) {
  const detail::DeviceState& device = state_->begin_run(stream);
  if (state_->graph) REPRISE_HIP(device, hipGraphLaunch, state_->graph->handle(), detail::handle_of(stream));
  if (state_->params) state_->params->commit();
  return Completion{stream};
}

Completion Executable::launch(const Stream& stream) {
  const detail::DeviceState& device = state_->begin_run(stream);
  for (std::size_t index = 0; index < state_->arguments.size(); ++index) {
    const detail::KernelNode& node = state_->graph->nodes()[index];
    const auto& [grid, block, shared_bytes] = node.geometry;
    REPRISE_HIP(device, hipModuleLaunchKernel, detail::state_of(node.function).handle, grid.x, grid.y, grid.z, block.x,
                block.y, block.z, shared_bytes, detail::handle_of(stream), state_->arguments[index].data(), nullptr);
    if (index == 0 && state_->params) state_->params->commit();
  }
  return Completion{stream};
}

void Executable::set_bytes(const AnyParam& param, std::span<const std::byte> value) {
  if (!state_->params) fail(ErrorCode::invalid_argument, "no node of this graph takes that Param");
  state_->params->set(param, value);
}

}  // namespace reprise
