#include "graph/edges.hpp"

#include <algorithm>

namespace reprise::detail {

void chain(std::vector<KernelNode>& nodes) {
  for (std::size_t index = 1; index < nodes.size(); ++index) nodes[index].dependencies = {index - 1};
}

void drop_implied_edges(std::vector<KernelNode>& nodes) {
  // Every node below settled[n] is n itself or ends before n.
  std::vector<std::size_t> settled(nodes.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    std::vector<std::size_t>& dependencies = nodes[index].dependencies;
    std::vector<std::size_t> kept;
    std::size_t floor = 0;
    for (auto later = dependencies.rbegin(); later != dependencies.rend() && *later >= floor; ++later) {
      kept.push_back(*later);
      floor = std::max(floor, settled[*later]);
    }
    dependencies.assign(kept.rbegin(), kept.rend());
    for (const std::size_t dependency : dependencies) floor += dependency == floor ? 1 : 0;
    settled[index] = floor == index ? index + 1 : floor;
  }
}

}  // namespace reprise::detail
