// The memory that the GPU may touch. It is the host's memory, at the host's addresses.
#pragma once

#include <optional>
#include <string>

#include "tests/emulator/chip.hpp"

namespace emulator {

constexpr u64 kDeviceMemory = u64{8} << 30;
constexpr u64 kLdsSize = 64 << 10;
constexpr u64 kPage = 4096;
/// Every byte of new device memory, LDS, scratch memory and registers. It reads as NaN or -1.
constexpr int kPoison = 0xff;

enum class Owner : u8 { device, host, locked };

struct Region {
  u64 begin = 0;
  u64 size = 0;
  Owner owner = Owner::host;

  bool holds(u64 address, u64 bytes) const { return address - begin < size && bytes <= size - (address - begin); }
};

/// Returns null if there is not enough memory. Device memory is poisoned, and host memory is zero.
void* allocate(u64 size, Owner owner);
/// Returns false if `pointer` is not from allocate(). Its addresses are never used again.
bool release(void* pointer);
u64 free_device_memory();

/// As with the real library, the GPU sees the program's own memory at another address: the host's, with this bit set.
constexpr u64 kLockedBit = u64{1} << 50;
inline std::byte* on_host(u64 address) { return reinterpret_cast<std::byte*>(address & ~kLockedBit); }

/// Lets the GPU use memory that the program owns, and returns its address there. Ranges may overlap.
void* lock(void* pointer, u64 size);
void unlock(void* pointer);

std::optional<Region> find_region(u64 address, u64 bytes);
/// Says how an access misses the allocation before it.
std::string describe_miss(u64 address, u64 bytes);

}  // namespace emulator
