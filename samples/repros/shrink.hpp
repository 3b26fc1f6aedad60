#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "samples/repros/runner.hpp"

namespace repro {

struct Failing {
  exported::Case graph;
  Result result;
};

/// The graph with only the steps that `is_kept` marks, in the same order, and with only the buffers and modules that
/// they can reach. An `end` goes with the step that opens it, and the body of a removed conditional runs once.
exported::Case only(const exported::Case& graph, std::vector<bool> is_kept);

/// Delta debugging: removes nodes for as long as the graph still fails in the same way. No single node of the result
/// can be removed. `progress` is told each smaller number of nodes.
Failing shrink(Failing failing, Settings settings, const std::function<void(std::size_t)>& progress);

}  // namespace repro
