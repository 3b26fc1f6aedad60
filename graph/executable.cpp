#include "reprise/executable.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "device/stream_state.hpp"
#include "graph/executable_state.hpp"
#include "graph/graph_cache.hpp"
#include "graph/graph_state.hpp"
#include "graph/services.hpp"

namespace reprise {
namespace detail {
namespace {

/// On AMD our driver graphs hold only kernels. Any other node takes a graph off ROCm's fast path, and child nodes are
/// reported to crash or run out of order.
bool goes_in_graph(const ExecutableState& state, const RecordedNode& node) {
  if (!state.trust.graphs) return false;
  const DeviceState& device = state_of(state.device);
  if (const auto* kernel = std::get_if<KernelNode>(&node.work))
    return !kernel->is_cooperative || device.extensions.make_cooperative != nullptr;
  const auto* foreign = std::get_if<ForeignNode>(&node.work);
  return !device.is_amd() && (foreign == nullptr || (*foreign)->can_be_child);
}

/// Whether the node opens a conditional that the driver cannot hold. CUDA's hold no callbacks or events.
bool needs_own_part(const ExecutableState& state, std::size_t index) {
  if (!opens_conditional(state.nodes[index])) return false;
  const auto fits = [](const RecordedNode& node) {
    return std::holds_alternative<KernelNode>(node.work) || std::holds_alternative<TestNode>(node.work);
  };
  return !std::ranges::all_of(std::span{state.nodes}.subspan(index, length_of(state.nodes[index])), fits) ||
         !has_conditional_nodes(state.device);
}

std::vector<Part> make_parts(ExecutableState& state, std::size_t next, std::size_t end) {
  const std::size_t most = state_of(state.device).is_amd() ? kMostNodesOnAmd : kMostNodes;
  std::vector<Part> parts;
  for (; next < end; next += parts.back().count) {
    Part& part = parts.emplace_back(Part{.first = next});
    if (needs_own_part(state, next)) {
      part.count = length_of(state.nodes[next]);
      part.rounds =
          GuardedRounds::of(state.device, std::span{state.nodes}.subspan(next, part.count), *state.conditions);
      if (!part.rounds) part.body = make_parts(state, next + 1, next + part.count - 1);
      if (part.rounds && state.trust.graphs) part.graph = state.graph_for(part);
      continue;
    }
    const bool is_graph = goes_in_graph(state, state.nodes[next]);
    for (std::size_t at = next; at < end && part.count < most && !needs_own_part(state, at) &&
                                goes_in_graph(state, state.nodes[at]) == is_graph;
         at = next + part.count) {
      if (!is_graph) state.plain.prepare(state.nodes[at]);
      part.count += length_of(state.nodes[at]);
    }
    if (is_graph) part.graph = state.graph_for(part);
  }
  return parts;
}

void launch_graph(const DeviceState& device, driver::hipGraphExec_t graph, driver::hipStream_t stream) {
  // Try CUDA without making the context current, which takes a measurable part of a replay. It either takes the context
  // from the stream or refuses the launch.
  if (device.info.provider == Provider::cuda && device.hip.hipGraphLaunch(graph, stream) == driver::hipSuccess) return;
  device.activate();
  REPRISE_HIP(device, hipGraphLaunch, graph, stream);
}

}  // namespace

ExecutableState::ExecutableState(const Recording& recording) : device{recording.device}, plain{device} {
  if (recording.nodes.empty()) return;
  const Stream& setup = setup_stream_of(device);
  trust = trust_in(device);
  nodes.reserve(recording.nodes.size() + 1);
  if (std::ranges::any_of(recording.nodes, [](const RecordedNode& node) { return !node.params.empty(); })) {
    params.emplace(recording.nodes, setup);
    nodes.push_back({params->head_node()});
    head = 1;
  }
  nodes.insert(nodes.end(), recording.nodes.begin(), recording.nodes.end());
  for (RecordedNode& node : nodes) {
    if (auto* callback = std::get_if<CallbackNode>(&node.work)) callback->failures = &failures;
    for (const auto& [param, argument] : node.params) {
      std::get<KernelNode>(node.work).arguments.set_pointer(argument, params->address_of(param));
    }
  }
  edges = recording.chain ? chain_of(nodes.size()) : find_edges();
  edges_are_a_chain = is_chain(edges);
  is_changed.resize(nodes.size());
  if (std::ranges::any_of(nodes, opens_conditional)) conditions.emplace(device, nodes);
  parts = make_parts(*this, 0, nodes.size());

  // Upload now, so that the first replay is as fast as the rest. If this fails, that replay uploads the graph.
  const DeviceState& state = state_of(device);
  for_each_part(parts, [&](const Part& part) {
    if (part.graph && state.hip.hipGraphUpload != nullptr)
      state.hip.hipGraphUpload(part.graph->handle(), handle_of(setup));
  });
  setup.wait();
}

ExecutableState::~ExecutableState() {
  if (last_stream) Internal::state(*last_stream)->drain();
  for_each_part(parts, [](Part& part) { graph_cache::release(std::move(part.graph)); });
}

Edges ExecutableState::find_edges() const {
  const std::span recorded = std::span{nodes}.subspan(head);
  EdgeFinder finder;
  Edges found(nodes.size());
  std::size_t first_of_run = head;
  for (std::size_t index = head; index < nodes.size(); ++index) {
    found[index] = finder.of(recorded, index - head);
    for (std::size_t& before : found[index]) before += head;
    if (!nodes[index].is_linked) first_of_run = index;
    if (!nodes[index].params.empty()) add_edge(found[first_of_run], 0);
  }
  drop_implied_edges(found);
  return found;
}

Section ExecutableState::section_of(const Part& part) {
  if (part.rounds) return part.rounds->round();
  return {part.first, std::span{nodes}.subspan(part.first, part.count),
          std::span{edges}.subspan(part.first, part.count)};
}

std::unique_ptr<DriverGraph> ExecutableState::graph_for(const Part& part) {
  const Section section = section_of(part);
  try {
    return graph_cache::acquire(device, section);
  } catch (const Error& error) {
    if (!is_about_a_graph(error)) throw;
    for (const RecordedNode& node : section.nodes) plain.prepare(node);
    warn_of_plain_launches(device, error);
    return nullptr;
  }
}

void ExecutableState::begin_run(const Stream& stream) {
  forking::require_parent();
  if (last_stream != stream) [[unlikely]]
    move_to(stream);
  if (!changed.empty()) apply_changes();
  if (params) params->stage(stream);
}

void ExecutableState::move_to(const Stream& stream) {
  if (stream.device() != device) {
    fail(ErrorCode::invalid_argument, "a graph for {} cannot run on a stream of {}", device.info().spec,
         stream.device().info().spec);
  }
  if (Internal::state(stream)->is_capturing) {
    fail(ErrorCode::invalid_argument, "an executable cannot run inside Graph::capture; use Graph::embed");
  }
  state_of(device).activate();
  if (last_stream) {
    if (!handover) handover = make_event(device);
    REPRISE_HIP(state_of(device), hipEventRecord, handover.get(), handle_of(*last_stream));
    REPRISE_HIP(state_of(device), hipStreamWaitEvent, handle_of(stream), handover.get(), 0);
  }
  {
    const std::scoped_lock lock{failures.mutex};
    failures.stream = Internal::state(stream).get();
  }
  last_stream = stream;
}

void ExecutableState::queue(const std::vector<Part>& some, const Stream& stream) {
  for (const Part& part : some) {
    if (part.rounds) [[unlikely]] {
      part.rounds->queue(part.graph.get(), handle_of(stream));
    } else if (part.graph) {
      launch_graph(state_of(device), part.graph->handle(), handle_of(stream));
      if (part.first < head) params->commit();
    } else if (!part.body.empty()) {
      conditions->run_by_host(nodes[part.first], handle_of(stream), [&] { queue(part.body, stream); });
    } else {
      queue_plainly(part.first, part.count, stream);
    }
  }
}

void ExecutableState::queue_plainly(std::size_t first, std::size_t count, const Stream& stream) {
  state_of(device).activate();
  for (std::size_t index = first; index < first + count; index += length_of(nodes[index])) {
    if (opens_conditional(nodes[index])) {
      conditions->run_by_host(nodes[index], handle_of(stream),
                              [&] { queue_plainly(index + 1, length_of(nodes[index]) - 2, stream); });
    } else {
      plain.queue(nodes[index], handle_of(stream));
    }
    if (index < head) params->commit();
  }
}

}  // namespace detail

Executable Graph::instantiate() const {
  return detail::Internal::make<Executable>(std::make_unique<detail::ExecutableState>(state_->recording));
}

Executable::Executable(std::unique_ptr<detail::ExecutableState> state) : state_{std::move(state)} {}
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

const Device& Executable::device() const noexcept { return state_->device; }

void Executable::attach(const Stream& stream) {
  if (state_->last_stream != stream) state_->move_to(stream);
}

Completion Executable::replay(const Stream& stream) {
  state_->begin_run(stream);
  state_->queue(state_->parts, stream);
  return Completion{stream};
}

Completion Executable::launch(const Stream& stream) {
  state_->begin_run(stream);
  state_->queue_plainly(0, state_->nodes.size(), stream);
  return Completion{stream};
}

void Executable::set_bytes(const AnyParam& param, std::span<const std::byte> value) {
  if (!state_->params) fail(ErrorCode::invalid_argument, "no node of this graph takes that Param");
  state_->params->set(param, value);
}

}  // namespace reprise
