#include "driver/cpu/graph.hpp"

#include <algorithm>

#include "driver/cpu/failure.hpp"
#include "driver/cpu/memory.hpp"

namespace reprise::driver::cpu {

hipGraphNode_t Graph::add(std::span<const hipGraphNode_t> dependencies, const hipKernelNodeParams& parameters) {
  std::vector<hipGraphNode_t> sorted{dependencies.begin(), dependencies.end()};
  std::ranges::sort(sorted);
  require(std::ranges::adjacent_find(sorted) == sorted.end());
  for (hipGraphNode_t dependency : dependencies) require(by_handle_.contains(dependency));

  Node& node = nodes_.emplace_back(Node{Launch{parameters}, dependencies.size()});
  for (hipGraphNode_t dependency : dependencies) by_handle_[dependency]->successors.push_back(&node);
  auto* handle = reinterpret_cast<hipGraphNode_t>(&node);
  by_handle_[handle] = &node;
  return handle;
}

GraphExec::GraphExec(const Graph& graph) {
  std::vector<const Graph::Node*> ready;
  for (const Graph::Node& node : graph.nodes_) {
    if (node.dependency_count == 0) ready.push_back(&node);
  }
  std::unordered_map<const Graph::Node*, std::size_t> satisfied;
  while (!ready.empty()) {
    const Graph::Node* node = ready.back();
    ready.pop_back();
    positions_[node] = launches_->size();
    launches_->push_back(node->launch);
    for (const Graph::Node* successor : node->successors) {
      if (++satisfied[successor] == successor->dependency_count) ready.push_back(successor);
    }
  }
}

void GraphExec::update(hipGraphNode_t node, const hipKernelNodeParams& parameters) {
  require(positions_.contains(node));
  if (is_shared_) launches_ = std::make_shared<std::vector<Launch>>(*launches_);
  is_shared_ = false;
  (*launches_)[positions_[node]] = Launch{parameters};
}

void GraphExec::launch(Stream& stream) {
  if (const std::uint64_t generation = memory::generation(); generation != checked_generation_) {
    for (const Launch& launch : *launches_) launch.check_pointers();
    checked_generation_ = generation;
  }
  is_shared_ = true;
  stream.enqueue([launches = launches_] {
    for (const Launch& launch : *launches) launch.run();
  });
}

}  // namespace reprise::driver::cpu
