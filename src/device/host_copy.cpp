#include "device/host_copy.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <optional>
#include <vector>

#include "core/thread_pool.hpp"
#include "device/waiting.hpp"

namespace reprise::detail {
namespace {

/// Below this, waking a thread takes longer than the copy.
constexpr std::size_t kSharedFrom = 1 << 20;
constexpr std::size_t kBlockBytes = 64 << 10;
/// Enough to outrun PCIe 5 where a core copies 5 GB/s.
constexpr std::size_t kMostThreads = 12;
/// How long a helper spins. It exceeds the gap between two chunks of a transfer, so helpers wake once per transfer.
constexpr std::chrono::microseconds kLinger{300};

/// Uses non-temporal stores. An ordinary store would fetch each line into the cache of a core that never reads it.
void copy_past_caches(std::span<const std::byte> from, std::byte* to) {
#ifdef __x86_64__
  constexpr std::size_t kWidth = sizeof(__m128i);
  std::size_t done = std::min(-reinterpret_cast<std::uintptr_t>(to) % kWidth, from.size());
  std::memcpy(to, from.data(), done);
  for (; done + kWidth <= from.size(); done += kWidth) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + done)));
  }
  std::memcpy(to + done, from.data() + done, from.size() - done);
  _mm_sfence();
#else
  std::memcpy(to, from.data(), from.size());
#endif
}

/// Threads claim blocks one by one, the caller among them, so a helper that wakes late delays nothing.
class Copiers {
 public:
  /// False if another caller has the helpers.
  bool try_copy(std::span<const std::byte> from, std::byte* to) {
    const std::unique_lock caller{caller_, std::try_to_lock};
    if (!caller) return false;
    start_helpers();
    from_ = from;
    to_ = to;
    const auto blocks = static_cast<int>((from.size() + kBlockBytes - 1) / kBlockBytes);
    unfinished_ = blocks;
    unclaimed_ = blocks;
    copy_blocks();
    if (poll([&] { return unfinished_ == 0; }, kLinger, Wait::spin)) return true;
    for (int left = unfinished_; left != 0; left = unfinished_) unfinished_.wait(left);
    return true;
  }

 private:
  void start_helpers() {
    if (helping_ == helpers_.size()) return;
    for (std::optional<Task>& helper : helpers_) {
      if (!helper || helper->is_done()) helper.emplace([this] { help(); });
    }
  }

  /// Spins for further copies, and then gives its thread back to the pool.
  void help() {
    ++helping_;
    while (poll([&] { return unclaimed_ > 0; }, kLinger, Wait::spin)) copy_blocks();
    --helping_;
  }

  void copy_blocks() {
    for (int left = unclaimed_.load(); left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      // Reading the job is safe only after claiming a block: the job cannot end until that block is copied.
      const std::size_t offset = static_cast<std::size_t>(left - 1) * kBlockBytes;
      copy_past_caches(from_.subspan(offset, std::min(kBlockBytes, from_.size() - offset)), to_ + offset);
      if (--unfinished_ == 0) unfinished_.notify_one();
      left = unclaimed_.load();
    }
  }

  std::mutex caller_;
  std::span<const std::byte> from_;
  std::byte* to_ = nullptr;
  alignas(128) std::atomic<int> unclaimed_ = 0;
  alignas(128) std::atomic<int> unfinished_ = 0;
  alignas(128) std::atomic<std::size_t> helping_ = 0;
  std::vector<std::optional<Task>> helpers_{std::min(core_count(), kMostThreads) - 1};
};

}  // namespace

void host_copy(std::span<const std::byte> from, std::byte* to) {
  if (from.size() >= kSharedFrom) {
    // Never destroyed: static objects may transfer at exit.
    static Copiers& copiers = *new Copiers;
    if (copiers.try_copy(from, to)) return;
  }
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

}  // namespace reprise::detail
