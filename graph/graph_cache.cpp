#include "graph/graph_cache.hpp"

#include <algorithm>
#include <mutex>

#include "core/log.hpp"
#include "reprise/error.hpp"
#include "reprise/executable.hpp"

namespace reprise {
namespace {

using detail::DriverGraph;

// Graphs are destroyed outside the lock: that can wait for the device.
struct Cache {
  Cache() { graphs.reserve(detail::graph_cache::kCapacity + 1); }

  std::mutex mutex;
  std::vector<std::unique_ptr<DriverGraph>> graphs;  ///< Oldest first.
  GraphCacheStats stats;
};

// Never destroyed: at exit the driver may have shut down already.
Cache& cache() {
  static Cache& instance = *new Cache;
  return instance;
}

std::unique_ptr<DriverGraph> take(const Digest& structure) {
  const std::scoped_lock lock{cache().mutex};
  auto& graphs = cache().graphs;
  const auto found =
      std::find_if(graphs.rbegin(), graphs.rend(), [&](const auto& graph) { return graph->structure() == structure; });
  if (found == graphs.rend()) return nullptr;
  std::unique_ptr<DriverGraph> graph = std::move(*found);
  graphs.erase(std::next(found).base());
  return graph;
}

}  // namespace

std::unique_ptr<DriverGraph> detail::graph_cache::acquire(const Device& device, std::vector<KernelNode> nodes) {
  if (std::unique_ptr<DriverGraph> graph = take(structure_of(device, nodes))) {
    try {
      const std::size_t updates = graph->update(nodes);
      const std::scoped_lock lock{cache().mutex};
      ++cache().stats.hits;
      cache().stats.updates += updates;
      return graph;
    } catch (const Error& error) {
      log::debug("instantiating a graph afresh: {}", error.what());
    }
  }
  auto graph = std::make_unique<DriverGraph>(device, std::move(nodes));
  const std::scoped_lock lock{cache().mutex};
  ++cache().stats.misses;
  return graph;
}

void detail::graph_cache::release(std::unique_ptr<DriverGraph> graph) noexcept {
  std::unique_ptr<DriverGraph> evicted;
  const std::scoped_lock lock{cache().mutex};
  auto& graphs = cache().graphs;
  if (graph->lifetime_updates() > kUpdateBudget) {
    evicted = std::move(graph);
  } else {
    graphs.push_back(std::move(graph));
  }
  if (graphs.size() > kCapacity) {
    evicted = std::move(graphs.front());
    graphs.erase(graphs.begin());
  }
  if (evicted) ++cache().stats.evictions;
}

GraphCacheStats graph_cache_stats() {
  const std::scoped_lock lock{cache().mutex};
  GraphCacheStats stats = cache().stats;
  stats.entries = cache().graphs.size();
  return stats;
}

void clear_graph_cache() {
  std::vector<std::unique_ptr<DriverGraph>> dropped;
  const std::scoped_lock lock{cache().mutex};
  std::ranges::move(cache().graphs, std::back_inserter(dropped));
  cache().graphs.clear();
}

}  // namespace reprise
