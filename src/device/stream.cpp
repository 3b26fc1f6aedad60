#include "reprise/stream.hpp"

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "device/stream_state.hpp"

namespace reprise {
namespace {

detail::Handle<driver::hipStream_t> create_stream(const Device& device) {
  const detail::DeviceState& state = detail::state_of(device);
  state.activate();
  driver::hipStream_t stream = nullptr;
  REPRISE_HIP(state, hipStreamCreateWithFlags, &stream, driver::kStreamNonBlocking);
  return detail::own(device, stream, state.hip.hipStreamDestroy);
}

void prepare_transfer(const Device& device, const Memory& memory, std::size_t host_bytes) {
  detail::expect_on(device, memory);
  if (memory.size_bytes() != host_bytes) {
    fail(ErrorCode::invalid_argument, "cannot copy between {} bytes on the host and {} on the device", host_bytes,
         memory.size_bytes());
  }
  detail::state_of(device).activate();
}

}  // namespace

detail::StreamState::StreamState(const Device& owner)
    : device{owner}, handle{create_stream(owner)}, staging{owner, handle.get()} {}

void detail::StreamState::drain() const noexcept {
  const DeviceState& state = state_of(device);
  state.hip.hipSetDevice(state.ordinal);
  state.hip.hipStreamSynchronize(handle.get());
}

Stream::Stream(const Device& device) : state_{std::make_shared<detail::StreamState>(device)} {}

const Device& Stream::device() const noexcept { return state_->device; }

void Stream::upload(std::span<const std::byte> from, const Memory& to) const {
  prepare_transfer(device(), to, from.size());
  state_->staging.upload(from, static_cast<std::byte*>(to.device_address()));
}

void Stream::download(const Memory& from, std::span<std::byte> to) const {
  prepare_transfer(device(), from, to.size());
  if (to.empty()) return wait();
  state_->staging.download(static_cast<const std::byte*>(from.device_address()), to);
}

void Stream::wait() const {
  const detail::DeviceState& state = detail::state_of(state_->device);
  state.activate();
  REPRISE_HIP(state, hipStreamSynchronize, state_->handle.get());
}

}  // namespace reprise
