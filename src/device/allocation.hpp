#pragma once

#include "device/device_state.hpp"
#include "reprise/memory.hpp"

namespace reprise::detail {

/// What the slices of a Memory share.
struct Allocation {
  Device device;
  /// Frees the memory, once the device is idle. Null for a module's variable.
  Handle<void*> handle;
  /// Keeps loaded the module whose variable this is; null for other memory.
  std::shared_ptr<const void> module;
};

/// Device or pinned memory that something else frees; throws if `device` cannot reach it. `owner` is let go when the
/// last slice is gone and the device is idle.
Memory borrow(const Device& device, void* address, std::size_t bytes, std::shared_ptr<const void> owner);

bool overlap(const Memory& one, const Memory& other);
/// Throws unless the two sides of a copy are of one size, and apart.
void check_copy(const Memory& from, const Memory& to);

std::size_t free_bytes(const Device& device);

/// Throws unless `memory` is empty or belongs to `device`.
void expect_on(const Device& device, const Memory& memory);

}  // namespace reprise::detail
