#include "graph/retirement.hpp"

#include <utility>

#include "device/stream_state.hpp"
#include "graph/graph_cache.hpp"

namespace reprise::detail {
namespace {

void release(std::vector<std::unique_ptr<DriverGraph>>& graphs) noexcept {
  for (std::unique_ptr<DriverGraph>& graph : graphs) graph_cache::release(std::move(graph));
}

}  // namespace

Retirement::~Retirement() {
  for (Batch& batch : closed_) release(batch.graphs);
  release(open_.graphs);
}

void Retirement::keep(const Memory& memory) {
  if (open_.memory.empty() || Internal::state(open_.memory.back()) != Internal::state(memory)) {
    open_.memory.push_back(memory);
  }
}

void Retirement::collect(const Stream& stream) {
  const DeviceState& device = state_of(stream.device());
  while (!closed_.empty()) {
    Batch& oldest = closed_.front();
    if (batches_with_graphs_ > kMostGraphs) {
      REPRISE_HIP(device, hipEventSynchronize, oldest.idle.get());
    } else if (device.hip.hipEventQuery(oldest.idle.get()) != driver::hipSuccess) {
      break;
    }
    batches_with_graphs_ -= oldest.graphs.empty() ? 0 : 1;
    release(oldest.graphs);
    open_.idle = std::move(oldest.idle);
    closed_.pop_front();
    // The cache may have destroyed another device's graph, which changes the current device.
    device.activate();
  }
  if (open_.memory.empty() && open_.graphs.empty()) return;
  if (!open_.idle) open_.idle = make_event(stream.device());
  REPRISE_HIP(device, hipEventRecord, open_.idle.get(), handle_of(stream));
  std::swap(closed_.emplace_back(), open_);
  batches_with_graphs_ += closed_.back().graphs.empty() ? 0 : 1;
}

}  // namespace reprise::detail
