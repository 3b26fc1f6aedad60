#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "graph/driver_graph.hpp"

namespace reprise::detail {

/// Holds what an executable no longer uses, until the runs that do use it have ended. Destroy it only after they have.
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

  /// Ties what was kept since the last call to the work now on `stream`, and lets go of what has become idle.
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
