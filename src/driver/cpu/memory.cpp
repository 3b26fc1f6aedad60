#include "driver/cpu/memory.hpp"

#include <unistd.h>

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
  std::map<std::uintptr_t, std::size_t> sizes;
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

void* allocate(std::size_t bytes) {
  // The kernel may grant more than there is, and kill the process when the poison is written.
  static const std::size_t limit = total();
  require(bytes < limit, hipErrorOutOfMemory);
  void* first = ::operator new(bytes, kAlignment);
  std::memset(first, 0xff, bytes);
  add_range(first, bytes);
  return first;
}

void release(void* first) {
  remove_range(first);
  ::operator delete(first, kAlignment);
}

void add_range(const void* first, std::size_t bytes) {
  const std::scoped_lock lock{ranges().mutex};
  ranges().sizes[number(first)] = bytes;
}

void remove_range(const void* first) {
  const std::scoped_lock lock{ranges().mutex};
  require(ranges().sizes.erase(number(first)) == 1);
  ++ranges().generation;
}

bool is_reachable(const void* first, std::size_t bytes) {
  const std::scoped_lock lock{ranges().mutex};
  const auto after = ranges().sizes.upper_bound(number(first));
  if (after == ranges().sizes.begin()) return false;
  const auto [start, size] = *std::prev(after);
  const std::size_t offset = number(first) - start;
  return offset <= size && bytes <= size - offset;
}

std::uint64_t generation() { return ranges().generation; }

}  // namespace reprise::driver::cpu::memory
