#include "compiler/memory.hpp"

#include <algorithm>
#include <map>

#include "core/shape.hpp"

namespace reprise::compiler {

void plan_arena(Schedule& schedule) {
  std::vector<std::size_t> last_use(schedule.buffers.size());
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    for (const std::size_t buffer : schedule.launches[i].buffers) last_use[buffer] = i;
  }
  std::map<std::size_t, std::size_t> live;  // buffers by offset
  const auto padded = [&](std::size_t buffer) {
    return static_cast<std::size_t>(
        round_up(static_cast<std::int64_t>(schedule.buffers[buffer].bytes), kBufferAlignment));
  };
  std::vector<bool> is_placed(schedule.buffers.size());
  const auto place = [&](std::size_t written) {
    if (schedule.buffers[written].kind != Buffer::Kind::arena || is_placed[written]) return;
    is_placed[written] = true;
    std::size_t offset = 0;
    for (const auto& [start, buffer] : live) {
      if (offset + padded(written) <= start) break;
      offset = start + padded(buffer);
    }
    live[offset] = written;
    schedule.buffers[written].offset = offset;
    schedule.arena_bytes = std::max(schedule.arena_bytes, offset + padded(written));
  };
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    std::erase_if(live, [&](const auto& entry) { return last_use[entry.second] < i; });
    const Launch& launch = schedule.launches[i];
    for (std::size_t k = 0; k < launch.written; ++k) place(launch.buffers[k]);
    std::size_t bytes = 0;
    for (const auto& entry : live) bytes += schedule.buffers[entry.second].bytes;
    schedule.live_bytes = std::max(schedule.live_bytes, bytes);
  }
}

}  // namespace reprise::compiler
