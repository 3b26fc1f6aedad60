#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "graph/conditions.hpp"
#include "graph/driver_graph.hpp"
#include "module/guarded.hpp"

namespace reprise::detail {

/// A conditional on a driver that has no such nodes. A round is several passes of its body, whose kernels return at
/// once unless the test before them held. So the host need not see the condition, except to learn when a long loop has
/// ended.
class GuardedRounds {
 public:
  /// Null if the body is too long to be worth it, or has a node that cannot be guarded.
  static std::unique_ptr<GuardedRounds> of(const Device& device, std::span<const RecordedNode> conditional,
                                           const Conditions& conditions);

  /// Writes the launches again, after the conditional's nodes have changed.
  void write_out();
  /// One round, for a driver graph.
  Section round() { return {0, std::span{launches_}.subspan(is_whole_ ? 0 : 1), edges_}; }
  /// `graph` is that of round(), or null for plain launches. It waits unless one round holds every pass.
  void queue(const DriverGraph* graph, driver::hipStream_t stream);

 private:
  GuardedRounds(Device device, std::span<const RecordedNode> conditional, const Conditions& conditions,
                GuardedFunctions functions, std::uint32_t passes);

  void write_test(const RecordedNode& test, const TestLinks& links);
  void write_body(std::span<const RecordedNode> conditional);
  void write_passes(std::span<const RecordedNode> conditional, std::uint32_t passes, const void* before);
  void queue_round(const DriverGraph* graph, driver::hipStream_t stream);

  Device device_;
  std::span<const RecordedNode> conditional_;
  const Conditions& conditions_;
  GuardedFunctions functions_;
  std::uint32_t passes_;  ///< In a round.
  /// If not, the first launch is the opening test, which no round holds, and a round ends with a test that reports.
  bool is_whole_;
  std::vector<RecordedNode> launches_;
  Edges edges_;
  std::vector<void*> scratch_;
};

}  // namespace reprise::detail
