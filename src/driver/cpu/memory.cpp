#include "driver/cpu/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "driver/cpu/failure.hpp"

namespace reprise::driver::cpu::memory {
namespace {

constexpr std::align_val_t kAlignment{256};

struct Ranges {
  std::mutex mutex;
  std::map<std::uintptr_t, Range> by_start;
  std::size_t device_bytes = 0;
  std::atomic<std::uint64_t> generation;
};

// Never destroyed: static objects may free memory at exit.
Ranges& ranges() {
  static Ranges& all = *new Ranges;
  return all;
}

std::uintptr_t number(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace

std::size_t total() { return static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE); }

std::size_t available() {
  const std::scoped_lock lock{ranges().mutex};
  return total() - std::min(total(), ranges().device_bytes);
}

void* allocate(std::size_t bytes, Kind kind) {
  // Linux may overcommit, and would then kill the process when we fill the memory with 0xff.
  static const std::size_t limit = total();
  require(bytes < limit, hipErrorOutOfMemory);
  void* first = ::operator new(bytes, kAlignment);
  std::memset(first, 0xff, bytes);
  add_range(first, bytes, kind);
  return first;
}

void release(void* first, Kind kind) {
  remove_range(first, kind);
  ::operator delete(first, kAlignment);
}

void add_range(const void* first, std::size_t bytes, Kind kind) {
  const std::scoped_lock lock{ranges().mutex};
  auto& all = ranges().by_start;
  if (const auto after = all.lower_bound(number(first) + bytes); kind == Kind::registered && after != all.begin()) {
    const auto& [start, last] = *std::prev(after);
    require(start + last.bytes <= number(first), hipErrorHostMemoryAlreadyRegistered);
  }
  all[number(first)] = {const_cast<void*>(first), bytes, kind, current_chip};
  if (kind == Kind::device) ranges().device_bytes += bytes;
}

void remove_range(const void* first, Kind kind) {
  const std::scoped_lock lock{ranges().mutex};
  const auto found = ranges().by_start.find(number(first));
  require(found != ranges().by_start.end() && found->second.kind == kind);
  if (kind == Kind::device) ranges().device_bytes -= found->second.bytes;
  ranges().by_start.erase(found);
  ++ranges().generation;
}

std::optional<Range> find(const void* first, std::size_t bytes) {
  const std::scoped_lock lock{ranges().mutex};
  const auto after = ranges().by_start.upper_bound(number(first));
  if (after == ranges().by_start.begin()) return {};
  const auto& [start, range] = *std::prev(after);
  const std::size_t offset = number(first) - start;
  if (offset > range.bytes || bytes > range.bytes - offset) return {};
  return range;
}

bool is_reachable(const void* pointer, const Chip& chip) {
  const std::optional<Range> range = find(pointer, 0);
  return range && (range->is_host() || range->chip == &chip);
}

std::uint64_t generation() { return ranges().generation; }

}  // namespace reprise::driver::cpu::memory
