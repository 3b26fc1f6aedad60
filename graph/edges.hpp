#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/hazards.hpp"
#include "graph/recording.hpp"

namespace reprise::detail {

/// The earlier nodes that one waits for, in ascending order.
using Dependencies = std::vector<std::size_t>;
/// Those of each node.
using Edges = std::vector<Dependencies>;

void add_edge(Dependencies& dependencies, std::size_t before);

/// Finds the edges of a list of nodes that may grow between calls. An embedded chain has edges only into its first node
/// and out of its last, which leaves each of its links free to be an early edge.
class EdgeFinder {
 public:
  /// Derived and explicit.
  Dependencies of(std::span<const RecordedNode> nodes, std::size_t index);

 private:
  void add_next_run(std::span<const RecordedNode> nodes);

  Hazards hazards_;
  Edges derived_;
  std::vector<std::size_t> last_of_run_;
};

/// Each node waits for the one before it, and for no other.
Edges chain_of(std::size_t count);
/// Whether the edges leave the nodes only one order.
bool is_chain(const Edges& edges);

/// Drops edges that others imply, as far as one pass can tell. A graph that is really a chain ends up as one.
void drop_implied_edges(Edges& edges);

}  // namespace reprise::detail
