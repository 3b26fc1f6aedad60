#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "driver/cpu/chips.hpp"

// The memory that the provider's kernels may be given. Safe from any thread.
namespace reprise::driver::cpu::memory {

enum class Kind { device, pinned, registered, variable };

struct Range {
  void* first;
  std::size_t bytes;
  Kind kind;
  const Chip* chip;

  bool is_host() const noexcept { return kind == Kind::pinned || kind == Kind::registered; }
};

/// The host's physical memory, in bytes.
std::size_t total();
/// The total, less what is allocated as device memory.
std::size_t available();

/// On the current device. Aligned to 256 bytes and filled with 0xff, which is a NaN in every floating-point type.
void* allocate(std::size_t bytes, Kind kind);
void release(void* first, Kind kind);

/// For memory that the provider did not allocate.
void add_range(const void* first, std::size_t bytes, Kind kind = Kind::variable);
void remove_range(const void* first, Kind kind = Kind::variable);

/// The live range that holds the bytes. With `bytes` 0, a range's end counts as well.
std::optional<Range> find(const void* first, std::size_t bytes);
/// Whether a kernel on `chip` could follow the pointer: no device reaches another's memory.
bool is_reachable(const void* pointer, const Chip& chip);
/// A counter that changes whenever a range is removed.
std::uint64_t generation();

}  // namespace reprise::driver::cpu::memory
