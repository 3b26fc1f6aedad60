#include "reprise/memory.hpp"

#include <cstdint>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "device/reclaim.hpp"

namespace reprise {

using detail::Allocation;
using detail::DeviceState;

namespace {

driver::hipPointerAttribute_t attributes_of(const DeviceState& state, std::uintptr_t address) {
  driver::hipPointerAttribute_t attributes{};
  if (address != 0) REPRISE_HIP(state, hipPointerGetAttributes, &attributes, reinterpret_cast<void*>(address));
  return attributes;
}

/// Throws unless the range is pinned memory, or memory of this device.
bool is_pinned(const DeviceState& state, void* address, std::size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  const driver::hipPointerAttribute_t first = attributes_of(state, start);
  if (first.type == driver::hipMemoryTypeUnregistered) {
    fail(ErrorCode::invalid_argument, "{} cannot reach the memory at {}; ordinary host memory must be uploaded",
         state.info.spec, address);
  }
  if (first.type == driver::hipMemoryTypeDevice && first.device != state.ordinal) {
    fail(ErrorCode::invalid_argument, "memory of device {} cannot be used on {}", first.device, state.info.spec);
  }
  // A range may span several mappings, so the allocation's own size would be too strict a limit.
  if (start + bytes < start || attributes_of(state, start + bytes - 1).type != first.type) {
    fail(ErrorCode::invalid_argument, "the memory at {} is shorter than {} bytes", address, bytes);
  }
  return first.type == driver::hipMemoryTypeHost;
}

}  // namespace

std::size_t detail::bytes_of(std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) {
    fail(ErrorCode::invalid_argument, "{} elements of {} bytes are more than can be addressed", count, size);
  }
  return bytes;
}

bool detail::overlap(const Memory& one, const Memory& other) {
  const auto first = reinterpret_cast<std::uintptr_t>(one.device_address());
  const auto second = reinterpret_cast<std::uintptr_t>(other.device_address());
  return first < second + other.size_bytes() && second < first + one.size_bytes();
}

void detail::check_copy(const Memory& from, const Memory& to) {
  if (to.size_bytes() != from.size_bytes())
    fail(ErrorCode::invalid_argument, "cannot copy {} bytes to {}", from.size_bytes(), to.size_bytes());
  if (overlap(from, to)) fail(ErrorCode::invalid_argument, "cannot copy between ranges that overlap");
}

std::size_t detail::free_bytes(const Device& device) {
  const DeviceState& state = state_of(device);
  state.activate();
  std::size_t free = 0;
  std::size_t total = 0;
  REPRISE_HIP(state, hipMemGetInfo, &free, &total);
  return free;
}

void detail::expect_on(const Device& device, const Memory& memory) {
  const auto& allocation = Internal::state(memory);
  if (allocation && allocation->device != device) {
    fail(ErrorCode::invalid_argument, "memory of {} cannot be used on {}", allocation->device.info().spec,
         device.info().spec);
  }
}

Memory detail::borrow(const Device& device, void* address, std::size_t bytes, std::shared_ptr<const void> owner) {
  if (bytes == 0) return {};
  const DeviceState& state = state_of(device);
  state.activate();
  void* host = nullptr;
  if (is_pinned(state, address, bytes)) {
    host = address;
    REPRISE_HIP(state, hipHostGetDevicePointer, &address, host, 0);
  }
  const auto release = [&state, owner = std::move(owner)](const Allocation* allocation) {
    if (state.activate_to_release()) state.hip.hipDeviceSynchronize();
    delete allocation;
  };
  return Internal::make<Memory>(std::shared_ptr<const Allocation>{new Allocation{device}, release}, address, host,
                                bytes);
}

Memory Memory::device(const Device& device, std::size_t bytes) {
  if (bytes == 0) return {};
  const DeviceState& state = detail::state_of(device);
  state.activate();
  void* first = nullptr;
  const driver::hipError_t status = detail::call_with_room(state, [&] { return state.hip.hipMalloc(&first, bytes); });
  if (status == driver::hipErrorOutOfMemory) {
    throw Error{
        ErrorCode::out_of_memory,
        fmt::format("hipMalloc failed on {}: there is not enough free memory ({} bytes are needed, and {} are free)",
                    state.info.spec, bytes, detail::free_bytes(device)),
        "hipMalloc"};
  }
  state.check(status, "hipMalloc");
  auto handle = detail::own(device, first, state.hip.hipFree);
  return {std::make_shared<Allocation>(Allocation{device, std::move(handle)}), first, nullptr, bytes};
}

Memory Memory::pinned(const Device& device, std::size_t bytes) {
  if (bytes == 0) return {};
  const DeviceState& state = detail::state_of(device);
  state.activate();
  void* host = nullptr;
  // On AMD this flag also makes the memory coherent.
  const auto allocate = [&] { return state.hip.hipHostMalloc(&host, bytes, driver::kHostMallocMapped); };
  state.check(detail::call_with_room(state, allocate), "hipHostMalloc");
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
