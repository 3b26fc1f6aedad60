#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/hazards.hpp"
#include "graph/recording.hpp"

namespace reprise::detail {

/// The earlier nodes that a node waits for, in ascending order.
using Dependencies = std::vector<std::size_t>;
/// The dependencies of each node.
using Edges = std::vector<Dependencies>;

void add_edge(Dependencies& dependencies, std::size_t before);

/// Finds the edges of a list of nodes, which may grow between calls. Outside edges reach an embedded chain only at its
/// first and last node, so each edge inside it can still be an early-start edge.
class EdgeFinder {
 public:
  /// Both the edges derived from memory accesses and the explicit ones.
  Dependencies of(std::span<const RecordedNode> nodes, std::size_t index);

 private:
  void add_next_run(std::span<const RecordedNode> nodes);

  Hazards hazards_;
  Edges derived_;
  std::vector<std::size_t> last_of_run_;
};

/// Each node waits for the one before it, and for no other.
Edges chain_of(std::size_t count);
/// Whether the edges allow only one order of the nodes.
bool is_chain(const Edges& edges);

/// An approximate transitive reduction, in one pass. A graph that is equivalent to a chain always becomes one.
void drop_implied_edges(Edges& edges);

}  // namespace reprise::detail
