#include "compiler/schedule/memory.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

/// An arena buffer, from the first launch that uses it to the last.
struct Life {
  std::size_t buffer;
  std::size_t bytes;  ///< Padded.
  std::size_t first;
  std::size_t last;
  std::size_t offset = 0;
};

/// The earliest first.
std::vector<Life> lives_of(const Schedule& schedule) {
  std::vector<Life> lives;
  std::vector<std::optional<std::size_t>> life_of(schedule.buffers.size());
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    for (const std::size_t id : schedule.launches[i].buffers) {
      const Buffer& buffer = schedule.buffers[id];
      if (buffer.kind != Buffer::Kind::arena) continue;
      if (!life_of[id]) {
        life_of[id] = lives.size();
        const std::size_t padded = round_up(static_cast<std::int64_t>(buffer.bytes), kBufferAlignment);
        lives.push_back({.buffer = id, .bytes = padded, .first = i, .last = i});
      }
      lives[*life_of[id]].last = i;
    }
  }
  return lives;
}

std::size_t most_live(const Schedule& schedule, const std::vector<Life>& lives) {
  std::vector<std::size_t> at_launch(schedule.launches.size() + 1);
  for (const Life& life : lives) {
    at_launch[life.first] += schedule.buffers[life.buffer].bytes;
    at_launch[life.last + 1] -= schedule.buffers[life.buffer].bytes;
  }
  std::partial_sum(at_launch.begin(), at_launch.end(), at_launch.begin());
  return std::ranges::max(at_launch);
}

/// The free ranges of an unbounded arena.
class Gaps {
 public:
  /// The lowest offset with so many free bytes.
  std::size_t take(std::size_t bytes) {
    const auto gap =
        std::ranges::find_if(start_by_end_, [&](const auto& each) { return each.first - each.second >= bytes; });
    const std::size_t offset = std::exchange(gap->second, gap->second + bytes);
    if (gap->second == gap->first) start_by_end_.erase(gap);
    return offset;
  }

  void give_back(std::size_t offset, std::size_t bytes) {
    const std::size_t end = offset + bytes;
    if (const auto before = start_by_end_.extract(offset)) offset = before.mapped();
    const auto after = start_by_end_.upper_bound(end);
    (after->second == end ? after->second : start_by_end_[end]) = offset;
  }

 private:
  std::map<std::size_t, std::size_t> start_by_end_{{std::numeric_limits<std::size_t>::max(), 0}};
};

/// Puts each buffer, when it is first used, at the lowest free offset. Gives the arena's size.
std::size_t place_as_needed(std::vector<Life>& lives) {
  Gaps gaps;
  std::multimap<std::size_t, const Life*> by_last;
  std::size_t size = 0;
  for (Life& life : lives) {
    if (life.bytes == 0) continue;
    while (!by_last.empty() && by_last.begin()->first < life.first) {
      const Life* over = by_last.extract(by_last.begin()).mapped();
      gaps.give_back(over->offset, over->bytes);
    }
    life.offset = gaps.take(life.bytes);
    by_last.emplace(life.last, &life);
    size = std::max(size, life.offset + life.bytes);
  }
  return size;
}

/// What place_in_order() takes, in time and memory.
std::size_t total_span(const std::vector<Life>& lives) {
  std::size_t total = 0;
  for (const Life& life : lives) total += life.last - life.first + 1;
  return total;
}

/// Puts each buffer in turn at the lowest offset that is free for all its life. Gives the arena's size.
std::size_t place_in_order(std::vector<Life>& lives, std::size_t launches) {
  std::vector<std::vector<const Life*>> at_launch(launches);
  std::size_t size = 0;
  std::vector<const Life*> others;
  for (Life& life : lives) {
    others.clear();
    for (std::size_t i = life.first; i <= life.last; ++i) {
      std::ranges::copy_if(at_launch[i], std::back_inserter(others),
                           [&](const Life* other) { return i == std::max(life.first, other->first); });
      at_launch[i].push_back(&life);
    }
    std::ranges::sort(others, {}, &Life::offset);
    life.offset = 0;
    for (const Life* other : others) {
      if (life.offset + life.bytes <= other->offset) break;
      life.offset = std::max(life.offset, other->offset + other->bytes);
    }
    size = std::max(size, life.offset + life.bytes);
  }
  return size;
}

}  // namespace

void plan_arena(Schedule& schedule) {
  std::vector<Life> lives = lives_of(schedule);
  schedule.live_bytes = most_live(schedule, lives);
  schedule.arena_bytes = place_as_needed(lives);
  constexpr std::size_t kMostSpan = 1 << 22;
  if (schedule.arena_bytes > schedule.live_bytes + schedule.live_bytes / 16 + (1 << 20) &&
      total_span(lives) <= kMostSpan) {
    // Small buffers have split the room. They fit better into the gaps between the large ones.
    std::vector<Life> by_size = lives;
    std::ranges::stable_sort(by_size, std::greater{}, &Life::bytes);
    if (const std::size_t bytes = place_in_order(by_size, schedule.launches.size()); bytes < schedule.arena_bytes) {
      schedule.arena_bytes = bytes;
      lives = std::move(by_size);
    }
  }
  for (const Life& life : lives) schedule.buffers[life.buffer].offset = life.offset;
}

}  // namespace reprise::compiler
