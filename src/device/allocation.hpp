#pragma once

#include "device/device_state.hpp"
#include "reprise/memory.hpp"

namespace reprise::detail {

/// What the slices of a Memory share.
struct Allocation {
  Device device;
  /// Frees the memory, once the device is idle. Null for a module's variable.
  Handle<void*> handle;
  /// The module whose variable this is, or null.
  std::shared_ptr<const void> module;
};

/// Throws unless `memory` is empty or belongs to `device`.
void expect_on(const Device& device, const Memory& memory);

}  // namespace reprise::detail
