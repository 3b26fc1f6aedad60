#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <reprise/memory.hpp>

namespace audio {

/// The output buffer that the host polls. The host fills it with NaN and the device writes only finite samples, so a
/// block has arrived when no NaN is left. That is sooner than the driver could report, because the graph is still
/// precomputing for the next block.
class Delivery {
 public:
  Delivery(const reprise::Device& device, std::size_t count) : samples_{device, count} {}

  /// How many of a block's first samples the host polls. The device must write the others before those. For a large
  /// block, one more kernel is cheaper than marking and scanning every sample.
  static std::size_t watched_of(std::size_t count) { return count <= 2048 ? count : 1; }

  const reprise::Pinned<float>& samples() const { return samples_; }

  /// Call this before a block is queued, and after the previous one has arrived.
  void expect() {
    std::ranges::fill(watched_, std::numeric_limits<float>::quiet_NaN());
    arrived_ = 0;
  }

  bool has_arrived() {
    std::size_t next = arrived_;
    while (next < watched_.size() && !std::isnan(std::atomic_ref{watched_[next]}.load(std::memory_order_acquire)))
      ++next;
    arrived_ = next;
    return next == watched_.size();
  }

 private:
  reprise::Pinned<float> samples_;
  std::span<float> watched_ = samples_.span().first(watched_of(samples_.size()));
  std::size_t arrived_ = 0;
};

}  // namespace audio
