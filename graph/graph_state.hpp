#pragma once

#include "graph/edges.hpp"
#include "graph/recording.hpp"
#include "reprise/graph.hpp"

namespace reprise::detail {

struct GraphState {
  Recording recording;
  /// Only as far as someone has asked: a chain is instantiated without them.
  EdgeFinder edges;
};

inline Recording& recording_of(const Graph& graph) noexcept { return Internal::state(graph)->recording; }

}  // namespace reprise::detail
