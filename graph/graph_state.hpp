#pragma once

#include "graph/edges.hpp"
#include "graph/recording.hpp"
#include "reprise/graph.hpp"

namespace reprise::detail {

struct GraphState {
  Recording recording;
  /// Computed on demand: a chain is instantiated without finding its edges.
  EdgeFinder edges;
};

inline Recording& recording_of(const Graph& graph) noexcept { return Internal::state(graph)->recording; }

}  // namespace reprise::detail
