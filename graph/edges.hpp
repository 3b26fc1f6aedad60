#pragma once

#include <vector>

#include "graph/kernel_node.hpp"

namespace reprise::detail {

/// Makes each node wait for the one before it, and for no other.
void chain(std::vector<KernelNode>& nodes);

/// Drops edges that others imply, as far as one pass can tell. A graph that is really a chain ends up as one.
void drop_implied_edges(std::vector<KernelNode>& nodes);

}  // namespace reprise::detail
