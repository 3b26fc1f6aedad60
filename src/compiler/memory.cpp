#include "compiler/memory.hpp"

#include <algorithm>
#include <optional>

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
  std::vector<std::size_t> at_launch(schedule.launches.size());
  for (const Life& life : lives) {
    for (std::size_t i = life.first; i <= life.last; ++i) at_launch[i] += schedule.buffers[life.buffer].bytes;
  }
  return at_launch.empty() ? 0 : std::ranges::max(at_launch);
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
  schedule.arena_bytes = place_in_order(lives, schedule.launches.size());
  if (schedule.arena_bytes > schedule.live_bytes + schedule.live_bytes / 16 + (1 << 20)) {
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
