#include "device/staging.hpp"

#include <algorithm>
#include <exception>

#include "device/host_copy.hpp"
#include "device/waiting.hpp"

namespace reprise::detail {
namespace {

/// A transfer that throws may have queued a copy that no event covers. It must end before its slot is used again.
struct DrainOnThrow {
  ~DrainOnThrow() {
    if (std::uncaught_exceptions() > exceptions) drain(device, stream);
  }

  const DeviceState& device;
  driver::hipStream_t stream;
  int exceptions = std::uncaught_exceptions();
};

}  // namespace

std::span<std::byte> Staging::take(std::size_t bytes) {
  constexpr std::size_t kAlignment = 256;
  bytes = std::min(bytes, kSlotBytes);
  if (bytes > kSlotBytes - used_) {
    const std::size_t next = (current_ + 1) % kSlots;
    if (slots_[next].released) REPRISE_HIP(state_of(device_), hipEventSynchronize, slots_[next].released.get());
    current_ = next;
    used_ = 0;
  }
  Slot& slot = slots_[current_];
  if (!slot.released) slot = {Memory::pinned(device_, kSlotBytes), make_event(device_)};
  const std::span<std::byte> part{slot.memory.host_address() + used_, bytes};
  used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return part;
}

void Staging::upload(std::span<const std::byte> from, std::byte* to) {
  const DeviceState& device = state_of(device_);
  const std::scoped_lock lock{mutex_};
  const DrainOnThrow guard{device, stream_};
  // The host fills one part while the device empties those before.
  for (std::size_t done = 0; done < from.size();) {
    const std::span<std::byte> part = take(from.size() - done);
    host_copy(from.subspan(done, part.size()), part.data());
    REPRISE_HIP(device, hipMemcpyAsync, to + done, part.data(), part.size(), driver::hipMemcpyDefault, stream_);
    REPRISE_HIP(device, hipEventRecord, slots_[current_].released.get(), stream_);
    done += part.size();
  }
}

void Staging::download(const std::byte* from, std::span<std::byte> to) {
  const DeviceState& device = state_of(device_);
  const std::scoped_lock lock{mutex_};
  const DrainOnThrow guard{device, stream_};
  // The device fills one part while the host empties the one before.
  std::span<std::byte> arrived;
  for (std::size_t queued = 0; queued < to.size() || !arrived.empty();) {
    const std::span<std::byte> part = take(to.size() - queued);
    if (!part.empty()) {
      REPRISE_HIP(device, hipMemcpyAsync, part.data(), from + queued, part.size(), driver::hipMemcpyDefault, stream_);
    }
    host_copy(arrived, to.data() + queued - arrived.size());
    if (!part.empty()) REPRISE_HIP(device, hipStreamSynchronize, stream_);
    queued += part.size();
    arrived = part;
  }
}

}  // namespace reprise::detail
