#include "compiler/schedule/memory.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace reprise::compiler {
namespace {

constexpr std::size_t kMiB = 1 << 20;

class Arena : public ::testing::Test {
 protected:
  /// A launch that writes a new buffer.
  std::size_t launch(std::size_t bytes, std::vector<std::size_t> reads = {}) {
    const std::size_t written = schedule.buffers.size();
    for (const std::size_t read : reads) last_use[read] = written;
    last_use.push_back(written);
    schedule.buffers.push_back({.bytes = bytes});
    reads.insert(reads.begin(), written);
    schedule.launches.push_back({.buffers = std::move(reads)});
    return written;
  }

  void plan_and_expect_apart() {
    plan_arena(schedule);
    for (std::size_t i = 0; i < schedule.buffers.size(); ++i) {
      const Buffer& a = schedule.buffers[i];
      ASSERT_EQ(a.offset % kBufferAlignment, 0);
      ASSERT_LE(a.offset + a.bytes, schedule.arena_bytes);
      for (std::size_t j = i + 1; j <= last_use[i]; ++j) {
        const Buffer& b = schedule.buffers[j];
        ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset) << i << " and " << j;
      }
    }
  }

  Schedule schedule;
  std::vector<std::size_t> last_use;
};

TEST_F(Arena, GrowingBuffersLeaveNoHoles) {
  std::size_t x = launch(10 * kMiB);
  for (std::size_t size = 11; size <= 18; ++size) x = launch(size * kMiB, {x});
  plan_and_expect_apart();
  EXPECT_EQ(schedule.live_bytes, 35 * kMiB);
  EXPECT_EQ(schedule.arena_bytes, 35 * kMiB);
}

TEST_F(Arena, ResidualBlocksTakeAFifthMoreThanIsLiveAtMost) {
  std::size_t x = launch(12 * kMiB, {launch(48 * kMiB)});
  for (std::size_t wide = 48 * kMiB; wide >= 6 * kMiB; wide /= 2) {
    for (int block = 0; block < 3; ++block) {
      const std::size_t narrow = launch(wide / 4, {launch(block == 0 ? wide / 2 : wide / 4, {x})});
      x = launch(wide, {narrow, block == 0 ? launch(wide, {x}) : x});
    }
  }
  plan_and_expect_apart();
  EXPECT_LE(schedule.arena_bytes, schedule.live_bytes * 6 / 5);
}

TEST_F(Arena, BuffersThatLiveTogetherNeverOverlap) {
  std::mt19937 generator{1};
  for (int round = 0; round < 100; ++round) {
    schedule = {};
    last_use.clear();
    launch(1);
    for (std::size_t i = 1; i < 40; ++i)
      launch(1 + generator() % (8 * kMiB), {i - 1, i - 1 - generator() % std::min<std::size_t>(i, 8)});
    plan_and_expect_apart();
    EXPECT_GE(schedule.arena_bytes, schedule.live_bytes);
  }
}

}  // namespace
}  // namespace reprise::compiler
