#include "graph/graph_cache.hpp"

#include <algorithm>
#include <mutex>

#include "device/reclaim.hpp"
#include "graph/trust.hpp"
#include "reprise/executable.hpp"

namespace reprise {
namespace {

using detail::DriverGraph;

/// Empties the cache. Returns whether it held any graph.
bool drop_all();

// Graphs are destroyed outside the lock, because destroying one can wait for the device.
struct Cache {
  Cache() {
    graphs.reserve(detail::graph_cache::kCapacity + 1);
    detail::set_reclaimer(drop_all);
  }

  std::mutex mutex;
  std::vector<std::unique_ptr<DriverGraph>> graphs;  ///< Oldest first.
  GraphCacheStats stats;
};

// Never destroyed: at exit the driver may have shut down already.
Cache& cache() {
  static Cache& instance = *new Cache;
  return instance;
}

bool drop_all() {
  std::vector<std::unique_ptr<DriverGraph>> dropped;
  const std::scoped_lock lock{cache().mutex};
  std::ranges::move(cache().graphs, std::back_inserter(dropped));
  cache().graphs.clear();
  return !dropped.empty();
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

/// Returns the number of nodes that were updated, or nothing if an update failed.
std::optional<std::size_t> update_to(DriverGraph& graph, const detail::Section& section, const detail::Trust& trust) {
  std::size_t updates = 0;
  for (std::size_t index = 0; index < section.nodes.size(); ++index) {
    const auto& kernel = std::get<detail::KernelNode>(section.nodes[index].work);
    if (graph.has(index, kernel)) continue;
    if (!trust.updates || !graph.update(index, kernel)) return std::nullopt;
    ++updates;
  }
  return updates;
}

}  // namespace

std::unique_ptr<DriverGraph> detail::graph_cache::acquire(const Device& device, const Section& section) {
  const std::optional<Digest> structure = structure_of(device, section);
  if (std::unique_ptr<DriverGraph> graph = structure ? take(*structure) : nullptr) {
    if (const std::optional<std::size_t> updates = update_to(*graph, section, trust_in(device))) {
      const std::scoped_lock lock{cache().mutex};
      ++cache().stats.hits;
      cache().stats.updates += *updates;
      return graph;
    }
  }
  auto graph = std::make_unique<DriverGraph>(device, section, structure);
  const std::scoped_lock lock{cache().mutex};
  ++cache().stats.misses;
  return graph;
}

void detail::graph_cache::release(std::unique_ptr<DriverGraph> graph) noexcept {
  if (!graph || !graph->structure() || forking::is_barred_child) return;
  std::unique_ptr<DriverGraph> evicted;
  const std::scoped_lock lock{cache().mutex};
  auto& graphs = cache().graphs;
  if (graph->is_spent() || graph->is_broken()) {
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

void clear_graph_cache() { drop_all(); }

}  // namespace reprise
