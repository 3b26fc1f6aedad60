#pragma once

#include <cstddef>
#include <memory>

#include "graph/driver_graph.hpp"

// The driver graphs that no executable is using. Safe from any thread.
namespace reprise::detail::graph_cache {

constexpr std::size_t kCapacity = 32;

/// A cached graph of the same structure, updated to match; else a new one.
std::unique_ptr<DriverGraph> acquire(const Device& device, const Section& section);
/// The graph must be idle, or null.
void release(std::unique_ptr<DriverGraph> graph) noexcept;

}  // namespace reprise::detail::graph_cache
