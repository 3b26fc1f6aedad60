#include "reprise/memory.hpp"

#include "core/error.hpp"
#include "device/allocation.hpp"

namespace reprise {

using detail::Allocation;
using detail::DeviceState;

std::size_t detail::bytes_of(std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) {
    fail(ErrorCode::invalid_argument, "{} elements of {} bytes are more than can be addressed", count, size);
  }
  return bytes;
}

void detail::expect_on(const Device& device, const Memory& memory) {
  const auto& allocation = Internal::state(memory);
  if (allocation && allocation->device != device) {
    fail(ErrorCode::invalid_argument, "memory of {} cannot be used on {}", allocation->device.info().spec,
         device.info().spec);
  }
}

Memory Memory::device(const Device& device, std::size_t bytes) {
  if (bytes == 0) return {};
  const DeviceState& state = detail::state_of(device);
  state.activate();
  void* first = nullptr;
  REPRISE_HIP(state, hipMalloc, &first, bytes);
  auto handle = detail::own(device, first, state.hip.hipFree);
  return {std::make_shared<Allocation>(Allocation{device, std::move(handle)}), first, nullptr, bytes};
}

Memory Memory::pinned(const Device& device, std::size_t bytes) {
  if (bytes == 0) return {};
  const DeviceState& state = detail::state_of(device);
  state.activate();
  void* host = nullptr;
  // On AMD this flag also makes the memory coherent.
  REPRISE_HIP(state, hipHostMalloc, &host, bytes, driver::kHostMallocMapped);
  auto handle = detail::own(device, host, state.hip.hipHostFree);
  void* mapped = nullptr;
  REPRISE_HIP(state, hipHostGetDevicePointer, &mapped, host, 0);
  return {std::make_shared<Allocation>(Allocation{device, std::move(handle)}), mapped, host, bytes};
}

Memory Memory::slice(std::size_t offset, std::size_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) {
    fail(ErrorCode::invalid_argument, "{} bytes from offset {} do not lie within {} bytes", bytes, offset, size_);
  }
  return {state_, address_ + offset, host_ != nullptr ? host_ + offset : nullptr, bytes};
}

}  // namespace reprise
