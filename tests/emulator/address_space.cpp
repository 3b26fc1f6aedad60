#include "tests/emulator/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

namespace emulator {
namespace {

constexpr u64 kPoisonFileSize = 4 << 20;
/// Unmapped addresses after each allocation, so that an overrun does not land in the next one.
constexpr u64 kGap = 1 << 20;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct AddressSpace {
  std::mutex mutex;
  std::map<u64, Region> allocations;
  std::vector<Region> locked;
  u64 device_bytes = 0;

  const Region* at_or_before(u64 address) const {
    const auto after = allocations.upper_bound(address);
    return after == allocations.begin() ? nullptr : &std::prev(after)->second;
  }
};

/// Never destroyed: HIP frees memory while the process exits.
AddressSpace& space() {
  static auto& instance = *new AddressSpace;
  return instance;
}

u64 in_whole_pages(u64 size) { return (size + kPage - 1) / kPage * kPage; }

/// Maps copy-on-write views of one file, so that pages cost nothing until they are written.
bool map_poison(char* begin, u64 size) {
  static const int file = [] {
    const int created = memfd_create("poison", MFD_CLOEXEC);
    const std::vector<u8> bytes(kPoisonFileSize, kPoison);
    if (write(created, bytes.data(), bytes.size()) != std::ssize(bytes)) die("cannot create the file of poison");
    return created;
  }();
  for (u64 done = 0; done < size; done += kPoisonFileSize) {
    const u64 part = std::min(kPoisonFileSize, size - done);
    const int flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
    if (mmap(begin + done, part, PROT_READ | PROT_WRITE, flags, file, 0) == MAP_FAILED) return false;
  }
  return true;
}

}  // namespace

void* allocate(u64 size, Owner owner) {
  const std::lock_guard guard{space().mutex};
  const bool on_device = owner == Owner::device;
  if (size > kDeviceMemory - (on_device ? space().device_bytes : 0)) return nullptr;
  const u64 mapped = in_whole_pages(size);
  void* pointer = mmap(nullptr, mapped + kGap, PROT_NONE, kAnonymous, -1, 0);
  if (pointer == MAP_FAILED) return nullptr;
  if (on_device ? !map_poison(static_cast<char*>(pointer), mapped)
                : mprotect(pointer, mapped, PROT_READ | PROT_WRITE) != 0) {
    munmap(pointer, mapped + kGap);
    return nullptr;
  }
  if (on_device) space().device_bytes += mapped;
  const auto begin = reinterpret_cast<u64>(pointer);
  space().allocations[begin] = {begin, size, owner};
  return pointer;
}

bool release(void* pointer) {
  const std::lock_guard guard{space().mutex};
  const auto node = space().allocations.extract(reinterpret_cast<u64>(pointer));
  if (node.empty()) return false;
  const u64 mapped = in_whole_pages(node.mapped().size);
  if (node.mapped().owner == Owner::device) space().device_bytes -= mapped;
  return mmap(pointer, mapped, PROT_NONE, kAnonymous | MAP_FIXED, -1, 0) != MAP_FAILED;
}

u64 free_device_memory() {
  const std::lock_guard guard{space().mutex};
  return kDeviceMemory - space().device_bytes;
}

void* lock(void* pointer, u64 size) {
  const std::lock_guard guard{space().mutex};
  space().locked.push_back({reinterpret_cast<u64>(pointer) | kLockedBit, size, Owner::locked});
  return reinterpret_cast<void*>(space().locked.back().begin);
}

void unlock(void* pointer) {
  const std::lock_guard guard{space().mutex};
  const auto found = std::ranges::find(space().locked, reinterpret_cast<u64>(pointer) | kLockedBit, &Region::begin);
  if (found != space().locked.end()) space().locked.erase(found);
}

std::optional<Region> find_region(u64 address, u64 bytes) {
  const std::lock_guard guard{space().mutex};
  const Region* allocation = space().at_or_before(address);
  if (allocation != nullptr && allocation->holds(address, bytes)) return *allocation;
  for (const Region& region : space().locked) {
    if (region.holds(address, bytes)) return region;
  }
  return std::nullopt;
}

std::string describe_miss(u64 address, u64 bytes) {
  const std::lock_guard guard{space().mutex};
  const Region* near = space().at_or_before(address);
  if (near == nullptr || address - near->begin >= near->size + kGap) {
    return fmt::format("{} bytes at {:#x}, which is in no allocation", bytes, address);
  }
  return fmt::format("{} bytes at offset {} of an allocation of {} bytes", bytes, address - near->begin, near->size);
}

}  // namespace emulator
