#include "graph/edges.hpp"

#include <algorithm>
#include <cstdint>

namespace reprise::detail {
namespace {

std::vector<Hazards::Touch> touches_of(const RecordedNode& node) {
  std::vector<Hazards::Touch> touches;
  touches.reserve(node.bindings.size());
  for (const Binding& binding : node.bindings) {
    const Memory& memory = binding.use.memory;
    const auto begin = reinterpret_cast<std::uintptr_t>(memory.device_address());
    touches.push_back({begin, begin + memory.size_bytes(), binding.use.access != Access::read});
  }
  return touches;
}

}  // namespace

void add_edge(Dependencies& dependencies, std::size_t before) {
  const auto place = std::ranges::lower_bound(dependencies, before);
  if (place == dependencies.end() || *place != before) dependencies.insert(place, before);
}

Dependencies EdgeFinder::of(std::span<const RecordedNode> nodes, std::size_t index) {
  while (derived_.size() <= index) add_next_run(nodes);
  Dependencies all = derived_[index];
  for (const std::size_t before : nodes[index].after) add_edge(all, before);
  return all;
}

void EdgeFinder::add_next_run(std::span<const RecordedNode> nodes) {
  const std::size_t first = derived_.size();
  std::size_t next = first;
  Dependencies outside;
  do {
    const RecordedNode& node = nodes[next];
    for (const std::size_t before : node.is_barrier ? hazards_.add_barrier() : hazards_.add(touches_of(node))) {
      if (before < first) add_edge(outside, last_of_run_[before]);
    }
  } while (++next < nodes.size() && nodes[next].is_linked);
  derived_.push_back(std::move(outside));
  for (std::size_t link = first + 1; link < next; ++link) derived_.push_back({link - 1});
  last_of_run_.resize(next, next - 1);
}

Edges chain_of(std::size_t count) {
  Edges edges(count);
  for (std::size_t index = 1; index < count; ++index) edges[index] = {index - 1};
  return edges;
}

bool is_chain(const Edges& edges) {
  for (std::size_t index = 1; index < edges.size(); ++index) {
    if (edges[index].empty() || edges[index].back() != index - 1) return false;
  }
  return true;
}

void drop_implied_edges(Edges& edges) {
  // Every node with an index below settled[n] is n itself, or is known to finish before n starts.
  std::vector<std::size_t> settled(edges.size());
  for (std::size_t index = 0; index < edges.size(); ++index) {
    Dependencies& dependencies = edges[index];
    std::size_t floor = 0;
    auto later = dependencies.rbegin();
    for (; later != dependencies.rend() && *later >= floor; ++later) floor = std::max(floor, settled[*later]);
    dependencies.erase(dependencies.begin(), later.base());
    for (const std::size_t dependency : dependencies) floor += dependency == floor ? 1 : 0;
    settled[index] = floor == index ? index + 1 : floor;
  }
}

}  // namespace reprise::detail
