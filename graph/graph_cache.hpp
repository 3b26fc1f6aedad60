#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "graph/driver_graph.hpp"

// The driver graphs that no executable is using. Safe from any thread.
namespace reprise::detail::graph_cache {

constexpr std::size_t kCapacity = 32;
/// On AMD every node update takes device memory that only destroying the graph gives back.
constexpr std::size_t kUpdateBudget = 4096;

/// A cached graph of the same structure, updated to match; else a new one.
std::unique_ptr<DriverGraph> acquire(const Device& device, std::vector<KernelNode> nodes);
/// The graph must be idle.
void release(std::unique_ptr<DriverGraph> graph) noexcept;

}  // namespace reprise::detail::graph_cache
