#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <span>

#include "device/device_state.hpp"
#include "reprise/memory.hpp"

namespace reprise::detail {

/// Moves pageable memory through a ring of pinned slots, ordered on one stream. Safe from any thread.
class Staging {
 public:
  static constexpr std::size_t kSlotBytes = 2 << 20;
  static constexpr std::size_t kSlots = 4;

  Staging(Device device, driver::hipStream_t stream) : device_{std::move(device)}, stream_{stream} {}

  /// Blocks only when the whole ring is in flight.
  void upload(std::span<const std::byte> from, std::byte* to);
  void download(const std::byte* from, std::span<std::byte> to);

 private:
  struct Slot {
    Memory memory;
    Handle<driver::hipEvent_t> released;  ///< Recorded behind the last copy that uses the slot.
  };

  /// Up to `bytes` of the ring that no queued copy uses. Small transfers share a slot.
  std::span<std::byte> take(std::size_t bytes);

  Device device_;
  driver::hipStream_t stream_;
  std::mutex mutex_;
  std::array<Slot, kSlots> slots_;
  std::size_t current_ = 0;
  std::size_t used_ = 0;
};

}  // namespace reprise::detail
