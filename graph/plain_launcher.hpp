#pragma once

#include <map>
#include <vector>

#include "graph/recording.hpp"

namespace reprise::detail {

/// Queues nodes without a driver graph of ours. The device must be current, and the nodes must outlive this.
class PlainLauncher {
 public:
  explicit PlainLauncher(Device device) : device_{std::move(device)} {}

  /// Does the one-time set-up in advance, which the first `queue` would otherwise do.
  void prepare(const RecordedNode& node);
  /// Takes any node but a test.
  void queue(RecordedNode& node, driver::hipStream_t stream);

 private:
  driver::hipGraphExec_t exec_of(ForeignGraph& graph);
  void queue_foreign(ForeignGraph& graph, driver::hipStream_t stream);

  Device device_;
  std::vector<void*> scratch_;
  std::map<const ForeignGraph*, Handle<driver::hipGraphExec_t>> execs_;
  Handle<driver::hipEvent_t> fence_;
};

}  // namespace reprise::detail
