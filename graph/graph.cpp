#include "reprise/graph.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "device/event_state.hpp"
#include "graph/argument_check.hpp"
#include "graph/graph_state.hpp"
#include "graph/hidden_pointers.hpp"
#include "graph/services.hpp"

namespace reprise {
namespace {

using detail::RecordedNode;
using detail::Recording;

void expect_within(Node node, std::size_t size) {
  if (node.count == 0 || node.index >= size || node.count > size - node.index) {
    fail(ErrorCode::invalid_argument, "there is no node {} in a graph of {}", std::max(node.index, size), size);
  }
}

void check_types(const Function& function, std::span<const Argument> arguments) {
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const detail::ParameterType wanted = detail::state_of(function).type_at(index);
    if (const auto* value = std::get_if<ByValue>(&arguments[index])) {
      detail::check_value(function, index + 1, wanted.value, value->type, value->bytes);
    } else {
      const auto* use = std::get_if<Use>(&arguments[index]);
      detail::check_memory(function, index + 1, wanted, use != nullptr ? use->element : detail::ValueType{});
    }
  }
}

Node launch_service(Graph& graph, RecordedNode::Service service, const Function& function, std::size_t bytes,
                    const std::array<Argument, 3>& arguments) {
  Recording& recording = detail::recording_of(graph);
  const Node node = graph.launch_untyped(function, detail::geometry_for_bytes(recording.device, bytes), arguments,
                                         {.early_start = true, .other_uses = std::vector<Use>{}});
  recording.nodes.back().service = service;
  return node;
}

}  // namespace

std::string detail::name_of(const RecordedNode& node) {
  if (node.service != RecordedNode::Service::none) return node.service == RecordedNode::Service::copy ? "copy" : "fill";
  if (const auto* kernel = std::get_if<KernelNode>(&node.work)) return kernel->function.name();
  if (const auto* event = std::get_if<EventNode>(&node.work)) return event->records ? "record event" : "follow event";
  return std::holds_alternative<CallbackNode>(node.work) ? "callback" : "native graph";
}

void detail::check_copy(const Memory& from, const Memory& to) {
  const std::size_t bytes = from.size_bytes();
  if (to.size_bytes() != bytes) fail(ErrorCode::invalid_argument, "cannot copy {} bytes to {}", bytes, to.size_bytes());
  const auto source = reinterpret_cast<std::uintptr_t>(from.device_address());
  const auto target = reinterpret_cast<std::uintptr_t>(to.device_address());
  if (source < target + bytes && target < source + bytes) {
    fail(ErrorCode::invalid_argument, "cannot copy between ranges that overlap");
  }
}

Node Recording::add(RecordedNode node, std::vector<Use> uses) {
  node.is_barrier = uses.empty();
  for (Use& use : uses) {
    expect_on(device, use.memory);
    node.bindings.push_back({std::move(use)});
  }
  nodes.push_back(std::move(node));
  return {nodes.size() - 1};
}

Node Node::operator[](Node inner) const {
  expect_within(inner, count);
  return {index + inner.index, inner.count};
}

Graph::Graph(const Device& device, GraphOptions options)
    : state_{std::make_unique<detail::GraphState>(
          detail::GraphState{{.device = device, .chain = options.chain || detail::state_of(device).is_amd()}})} {}

Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

const Device& Graph::device() const noexcept { return state_->recording.device; }

Node Graph::launch_untyped(const Function& function, const Geometry& geometry, std::span<const Argument> arguments,
                           const LaunchOptions& options) {
  Recording& recording = state_->recording;
  const detail::FunctionState& kernel = detail::state_of(function);
  const detail::ModuleState& module = *kernel.module;
  if (module.device != recording.device) {
    fail(ErrorCode::invalid_argument, "kernel '{}' was loaded on {}, and this graph is for {}", function.name(),
         module.device.info().spec, recording.device.info().spec);
  }
  detail::check_geometry(function, geometry);

  RecordedNode node{detail::KernelNode{.function = function, .geometry = geometry, .early_start = options.early_start}};
  detail::Arguments& values = std::get<detail::KernelNode>(node.work).arguments;
  bool has_opaque_pointer = false;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (const auto* value = std::get_if<ByValue>(&arguments[index])) {
      // Later values are checked against this type. For a structure, use the host's type: the kernel's has no size.
      const detail::ValueType wanted = kernel.type_at(index).value;
      values.append(value->bytes, detail::Arguments::Kind::value, wanted.size != 0 ? wanted : value->type);
      has_opaque_pointer = has_opaque_pointer || value->opaque_pointer;
    } else if (const auto* use = std::get_if<Use>(&arguments[index])) {
      values.append_pointer(use->memory.device_address());
      node.bindings.push_back({*use, index});
    } else {
      values.append_pointer(nullptr, detail::Arguments::Kind::param);
      node.params.push_back({std::get<AnyParam>(arguments[index]), index});
    }
  }
  kernel.expect_arguments(values.sizes());
  check_types(function, arguments);
  if (options.other_uses) {
    for (const Use& use : *options.other_uses) node.bindings.push_back({use});
  } else {
    for (detail::Binding& binding : node.bindings) {
      if (kernel.type_at(*binding.argument).may_write) binding.use.access = Access::read_write;
    }
    node.is_barrier = node.bindings.empty() || has_opaque_pointer || detail::may_hide_pointer(node);
  }
  for (const detail::Binding& binding : node.bindings) detail::expect_on(recording.device, binding.use.memory);
  recording.nodes.push_back(std::move(node));
  return {recording.nodes.size() - 1};
}

Node Graph::copy(const Memory& from, const Memory& to) {
  detail::check_copy(from, to);
  const std::uint64_t bytes = from.size_bytes();
  return launch_service(*this, RecordedNode::Service::copy, detail::services_of(state_->recording.device).copy, bytes,
                        {reads(from), writes(to), by_value(bytes)});
}

Node Graph::fill(const Memory& to, std::byte value) {
  const std::uint64_t bytes = to.size_bytes();
  return launch_service(*this, RecordedNode::Service::fill, detail::services_of(state_->recording.device).fill, bytes,
                        {writes(to), by_value(bytes), by_value(std::to_integer<unsigned>(value))});
}

Node Graph::call(std::function<void()> callback, std::vector<Use> uses) {
  if (!callback) fail(ErrorCode::invalid_argument, "the callback is empty");
  return state_->recording.add({detail::CallbackNode{std::move(callback)}}, std::move(uses));
}

Node Graph::record(const Event& event) {
  detail::expect_on(state_->recording.device, event);
  return state_->recording.add({detail::EventNode{event, true}}, {});
}

Node Graph::follow(const Event& event) {
  const DeviceInfo& ours = state_->recording.device.info();
  if (event.device().info().provider != ours.provider) {
    fail(ErrorCode::invalid_argument, "a graph for {} cannot follow an event of {}", ours.spec,
         event.device().info().spec);
  }
  return state_->recording.add({detail::EventNode{event, false}}, {});
}

Node Graph::embed(const Graph& child) {
  Recording& outer = state_->recording;
  const Recording& inner = child.state_->recording;
  if (inner.device != outer.device) {
    fail(ErrorCode::invalid_argument, "a graph for {} cannot be embedded in one for {}", inner.device.info().spec,
         outer.device.info().spec);
  }
  // An empty child still needs a node, so that explicit edges can pass through it.
  if (inner.nodes.empty()) return fill({}, {});

  const std::size_t first = outer.nodes.size();
  std::vector<RecordedNode> nodes = inner.nodes;
  for (RecordedNode& node : nodes) {
    if (inner.chain) {
      node.after.clear();
      node.is_linked = &node != &nodes.front();
    }
    for (std::size_t& before : node.after) before += first;
  }
  outer.nodes.insert(outer.nodes.end(), std::make_move_iterator(nodes.begin()), std::make_move_iterator(nodes.end()));
  return {first, nodes.size()};
}

void Graph::order(Node before, Node after) {
  std::vector<RecordedNode>& nodes = state_->recording.nodes;
  expect_within(before, nodes.size());
  expect_within(after, nodes.size());
  const std::size_t end = before.index + before.count;
  if (end > after.index) {
    fail(ErrorCode::invalid_argument, "node {} cannot wait for node {}, which was not added before it", after.index,
         end - 1);
  }
  // In an embedded chain, only the first and last node need the edge.
  for (std::size_t to = after.index; to < after.index + after.count; ++to) {
    if (to != after.index && nodes[to].is_linked) continue;
    for (std::size_t from = before.index; from < end; ++from) {
      if (from + 1 == end || !nodes[from + 1].is_linked) detail::add_edge(nodes[to].after, from);
    }
  }
}

std::vector<Node> Graph::dependencies(Node node) const {
  expect_within(node, size());
  detail::Dependencies outside;
  for (std::size_t index = node.index; index < node.index + node.count; ++index) {
    for (const std::size_t before : state_->edges.of(state_->recording.nodes, index)) {
      if (before < node.index) detail::add_edge(outside, before);
    }
  }
  std::vector<Node> nodes;
  nodes.reserve(outside.size());
  for (const std::size_t index : outside) nodes.push_back({index});
  return nodes;
}

std::size_t Graph::size() const noexcept { return state_->recording.nodes.size(); }

}  // namespace reprise
