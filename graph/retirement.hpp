#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "graph/driver_graph.hpp"

namespace reprise::detail {

/// Deferred release: holds the memory and graphs that an executable has replaced, until the queued runs that use them
/// have finished. Destroy it only after they have.
class Retirement {
 public:
  /// With more replaced graphs than this in flight, `collect` waits for the oldest.
  static constexpr std::size_t kMostGraphs = 8;

  Retirement() = default;
  Retirement(const Retirement&) = delete;
  Retirement& operator=(const Retirement&) = delete;
  ~Retirement();

  void keep(const Memory& memory);
  void keep(std::unique_ptr<DriverGraph>&& graph) { open_.graphs.push_back(std::move(graph)); }

  /// Ties everything kept since the last call to the work now on `stream`, and releases what has become idle.
  void collect(const Stream& stream);

 private:
  struct Batch {
    Handle<driver::hipEvent_t> idle;
    std::vector<Memory> memory;
    std::vector<std::unique_ptr<DriverGraph>> graphs;
  };

  Batch open_;
  std::deque<Batch> closed_;  ///< Oldest first.
  std::size_t batches_with_graphs_ = 0;
};

}  // namespace reprise::detail
