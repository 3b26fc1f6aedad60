#include "device/host_copy.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <thread>

#include "core/parallel.hpp"
#include "device/waiting.hpp"

namespace reprise::detail {
namespace {

/// Below this, waking a thread takes longer than the copy.
constexpr std::size_t kSharedFrom = 1 << 20;
constexpr std::size_t kBlockBytes = 64 << 10;
/// Enough to outrun PCIe 5 where a core copies 5 GB/s.
constexpr int kMostThreads = 12;
/// Longer than the gap between two parts of one transfer, so that the helpers are woken once for all of it.
constexpr std::chrono::microseconds kLinger{300};

/// Returns when `count` has a value that `is_wanted` accepts. It spins before it sleeps.
template <class Predicate>
void await(const std::atomic<int>& count, Predicate is_wanted) {
  if (poll([&] { return is_wanted(count.load()); }, kLinger, Wait::spin)) return;
  for (int seen = count.load(); !is_wanted(seen); seen = count.load()) count.wait(seen);
}

/// An ordinary store first fetches its line, and leaves it in a cache of a core that will never read it.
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
  Copiers() {
    const int threads = std::min(static_cast<int>(thread_count()), kMostThreads);
    for (int helper = 1; helper < threads; ++helper) std::thread{[this] { help(); }}.detach();
  }

  /// False if another caller has the helpers.
  bool try_copy(std::span<const std::byte> from, std::byte* to) {
    const std::unique_lock caller{caller_, std::try_to_lock};
    if (!caller) return false;
    from_ = from;
    to_ = to;
    const auto blocks = static_cast<int>((from.size() + kBlockBytes - 1) / kBlockBytes);
    unfinished_ = blocks;
    unclaimed_ = blocks;
    unclaimed_.notify_all();
    copy_blocks();
    await(unfinished_, [](int count) { return count == 0; });
    return true;
  }

 private:
  [[noreturn]] void help() {
    for (;;) {
      await(unclaimed_, [](int count) { return count > 0; });
      copy_blocks();
    }
  }

  void copy_blocks() {
    for (int left = unclaimed_.load(); left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      // Only now may the job be read: it cannot end before this block has.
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
