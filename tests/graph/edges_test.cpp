#include "graph/edges.hpp"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

namespace reprise {
namespace {

using detail::Edges;

constexpr std::size_t kNodes = 24;

std::vector<std::bitset<kNodes>> ancestors_of(const Edges& nodes) {
  std::vector<std::bitset<kNodes>> ancestors(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const std::size_t dependency : nodes[node]) (ancestors[node] |= ancestors[dependency]).set(dependency);
  }
  return ancestors;
}

TEST(ImpliedEdges, DroppingThemKeepsEveryOrderingAndThinsAChainToItsLinks) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random{seed};
    const bool is_chain = seed % 4 == 0;
    Edges nodes(kNodes);
    for (std::size_t node = 0; node < kNodes; ++node) {
      for (std::size_t before = 0; before < node; ++before) {
        if (random() % 10 <= seed % 9 || (is_chain && before + 1 == node)) nodes[node].push_back(before);
      }
    }
    const auto ancestors = ancestors_of(nodes);
    detail::drop_implied_edges(nodes);
    ASSERT_EQ(ancestors_of(nodes), ancestors) << "seed " << seed;
    for (std::size_t node = 1; is_chain && node < kNodes; ++node) ASSERT_EQ(nodes[node], std::vector{node - 1});
  }
}

}  // namespace
}  // namespace reprise
