#include "onnx/order.hpp"

#include <algorithm>
#include <queue>
#include <set>
#include <unordered_map>

#include "core/error.hpp"

namespace reprise::onnx {
namespace {

constexpr std::size_t kGiven = -1;  // the producer of inputs and initializers

using Producers = std::unordered_map<std::string_view, std::size_t>;

/// Edited models can define one name with several Constant nodes. As in ONNX Runtime, the last one wins.
void drop_replaced_constants(Graph& graph) {
  std::set<std::string> names;
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op_type == "Constant" && node->domain.empty() && node->outputs.size() == 1) {
      if (graph.initializers.erase(node->outputs[0]) != 0)
        std::erase_if(graph.optional_inputs, [&](const ValueInfo& input) { return input.name == node->outputs[0]; });
      if (!names.insert(node->outputs[0]).second) continue;
    }
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

Producers producers_of(const Graph& graph) {
  Producers producers;
  const auto define = [&](const std::string& name, std::size_t node) {
    if (!name.empty() && !producers.emplace(name, node).second)
      fail(ErrorCode::invalid_model, "the value '{}' is defined twice", name);
  };
  for (const ValueInfo& input : graph.inputs) define(input.name, kGiven);
  for (const auto& [name, tensor] : graph.initializers) define(name, kGiven);
  for (const ValueInfo& input : graph.optional_inputs) {
    if (!graph.initializers.contains(input.name)) define(input.name, kGiven);
  }
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string& name : graph.nodes[node].outputs) define(name, node);
  }
  return producers;
}

}  // namespace

std::vector<std::string_view> names_read_by(const Node& node) {
  std::vector<std::string_view> names{node.inputs.begin(), node.inputs.end()};
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
      names.insert(names.end(), (*graph)->captures.begin(), (*graph)->captures.end());
    }
  }
  std::erase(names, "");
  return names;
}

void order_nodes(Graph& graph, bool is_nested) {
  drop_replaced_constants(graph);
  const Producers producers = producers_of(graph);
  std::set<std::string_view> captures;
  std::vector<std::vector<std::size_t>> users(graph.nodes.size());
  std::vector<std::size_t> waiting(graph.nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string_view name : names_read_by(graph.nodes[node])) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) {
        if (!is_nested)
          fail(ErrorCode::invalid_model, "node {} reads '{}', which nothing defines", describe(graph.nodes[node]),
               name);
        captures.insert(name);
      } else if (producer->second != kGiven) {
        users[producer->second].push_back(node);
        ++waiting[node];
      }
    }
    if (waiting[node] == 0) ready.push(node);
  }
  for (const ValueInfo& output : graph.outputs) {
    if (producers.contains(output.name)) continue;
    if (!is_nested) fail(ErrorCode::invalid_model, "nothing defines the output '{}'", output.name);
    captures.insert(output.name);
  }
  graph.captures.assign(captures.begin(), captures.end());

  std::vector<Node> ordered;
  while (!ready.empty()) {
    const std::size_t node = ready.top();
    ready.pop();
    ordered.push_back(std::move(graph.nodes[node]));
    for (const std::size_t user : users[node]) {
      if (--waiting[user] == 0) ready.push(user);
    }
  }
  if (const auto stuck = std::ranges::find_if(waiting, [](std::size_t count) { return count > 0; });
      stuck != waiting.end()) {
    fail(ErrorCode::invalid_model, "the graph has a cycle, on which node {} depends",
         describe(graph.nodes[stuck - waiting.begin()]));
  }
  graph.nodes = std::move(ordered);
}

}  // namespace reprise::onnx
