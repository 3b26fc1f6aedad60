#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <reprise/memory.hpp>

namespace audio {

/// Where a block comes out. The device writes only finite samples, so a NaN marks one that has yet to come. That tells
/// the host sooner than the driver can, and while the graph is still working ahead for the next block.
class Delivery {
 public:
  Delivery(const reprise::Device& device, std::size_t count) : samples_{device, count} {}

  /// How many of so many samples the host watches, from the first on. The others must be delivered before those.
  /// Marking and searching a large block takes longer than one more kernel does.
  static std::size_t watched_of(std::size_t count) { return count <= 2048 ? count : 1; }

  const reprise::Pinned<float>& samples() const { return samples_; }

  /// Before a block is queued, and after the last one has arrived.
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
