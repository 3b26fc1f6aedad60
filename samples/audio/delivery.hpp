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

  const reprise::Pinned<float>& samples() const { return samples_; }

  /// Before a block is queued, and after the last one has arrived.
  void expect() {
    std::ranges::fill(samples_, std::numeric_limits<float>::quiet_NaN());
    arrived_ = 0;
  }

  bool has_arrived() {
    const std::span<float> all = samples_.span();
    std::size_t next = arrived_;
    while (next < all.size() && !std::isnan(std::atomic_ref{all[next]}.load(std::memory_order_acquire))) ++next;
    arrived_ = next;
    return next == all.size();
  }

 private:
  reprise::Pinned<float> samples_;
  std::size_t arrived_ = 0;
};

}  // namespace audio
