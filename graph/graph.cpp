#include "reprise/graph.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "device/event_state.hpp"
#include "graph/graph_state.hpp"

namespace reprise {
namespace {

using detail::RecordedNode;
using detail::Recording;

void expect_within(Node node, std::size_t size) {
  if (node.count == 0 || node.index >= size || node.count > size - node.index) {
    fail(ErrorCode::invalid_argument, "there is no node {} in a graph of {}", std::max(node.index, size), size);
  }
}

bool closes_conditional(const RecordedNode& node) {
  return std::holds_alternative<detail::TestNode>(node.work) && !opens_conditional(node);
}

/// An edge cannot enter or leave a conditional's body, so it goes to the test at that end.
void add_outer_edge(std::vector<RecordedNode>& nodes, std::size_t from, std::size_t to) {
  while (nodes[from].is_conditional || opens_conditional(nodes[from])) ++from;
  while (nodes[to].is_conditional || closes_conditional(nodes[to])) --to;
  if (from < to) detail::add_edge(nodes[to].after, from);
}

}  // namespace

std::string detail::name_of(const RecordedNode& node) {
  static constexpr std::array kServices{"", "copy", "copy", "swap", "fill", "status"};
  static constexpr std::array kTests{"if", "unless", "while"};
  if (node.service != RecordedNode::Service::none) return kServices.at(static_cast<int>(node.service));
  if (const auto* kernel = std::get_if<KernelNode>(&node.work)) return kernel->function.name();
  if (const auto* event = std::get_if<EventNode>(&node.work)) return event->records ? "record event" : "follow event";
  if (const auto* test = std::get_if<TestNode>(&node.work))
    return fmt::format("{}{}", test->opens ? "" : "end ", kTests.at(static_cast<int>(test->kind)));
  return std::holds_alternative<CallbackNode>(node.work) ? "callback" : "native graph";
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
  expect_within(inner, count - 2 * margin);
  return {index + margin + inner.index, inner.count, inner.margin};
}

Graph::Graph(const Device& device, GraphOptions options)
    : state_{std::make_unique<detail::GraphState>(
          detail::GraphState{{.device = device, .chain = options.chain || detail::state_of(device).is_amd()}})} {}

Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

const Device& Graph::device() const noexcept { return state_->recording.device; }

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
      if (from + 1 == end || !nodes[from + 1].is_linked) add_outer_edge(nodes, from, to);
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
