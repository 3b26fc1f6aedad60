#include "reprise/stream.hpp"

#include <vector>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "device/event_state.hpp"
#include "device/once_for.hpp"
#include "device/stream_state.hpp"
#include "device/waiting.hpp"

namespace reprise {
namespace {

detail::Handle<driver::hipStream_t> create_stream(const Device& device) {
  const detail::DeviceState& state = detail::state_of(device);
  state.activate();
  // The cpu device has no threads before its first stream.
  forking::bar_children();
  driver::hipStream_t stream = nullptr;
  REPRISE_HIP(state, hipStreamCreateWithFlags, &stream, driver::kStreamNonBlocking);
  return detail::own(device, stream, state.hip.hipStreamDestroy);
}

[[noreturn]] void refuse_captured() {
  fail(ErrorCode::invalid_argument, "a stream that is being captured cannot upload, download or be waited for");
}

/// Activates the stream's device. Throws if the stream is being captured.
const detail::DeviceState& activate_live(const detail::StreamState& stream) {
  if (stream.is_capturing) refuse_captured();
  const detail::DeviceState& state = detail::state_of(stream.device);
  state.activate();
  return state;
}

void prepare_transfer(const detail::StreamState& stream, const Memory& memory, std::size_t host_bytes) {
  detail::expect_on(stream.device, memory);
  if (memory.size_bytes() != host_bytes) {
    fail(ErrorCode::invalid_argument, "cannot copy between {} bytes on the host and {} on the device", host_bytes,
         memory.size_bytes());
  }
  const detail::DeviceState& state = activate_live(stream);
  // The program may have begun a capture itself, which would record the ring's address and not the bytes.
  driver::hipStreamCaptureStatus status = driver::hipStreamCaptureStatusNone;
  REPRISE_HIP(state, hipStreamIsCapturing, stream.handle.get(), &status);
  if (status != driver::hipStreamCaptureStatusNone) refuse_captured();
}

const Device& device_of(const Memory& memory, const Device& otherwise) {
  const auto& allocation = detail::Internal::state(memory);
  return allocation ? allocation->device : otherwise;
}

/// Both streams are idle afterwards.
void copy_through_host(const Stream& source, const Memory& from, const Stream& target, const Memory& to) {
  std::vector<std::byte> bytes(std::min<std::size_t>(from.size_bytes(), 32 << 20));
  for (std::size_t done = 0; done < from.size_bytes(); done += bytes.size()) {
    bytes.resize(std::min(bytes.size(), from.size_bytes() - done));
    source.download(from.slice(done, bytes.size()), bytes);
    target.upload(bytes, to.slice(done, bytes.size()));
  }
  target.wait();
}

/// Freeing memory waits only for its own device. So this gives that device work which lasts as long as the stream's.
void keep_busy(const Device& device, const Stream& stream) {
  const Event copied{stream.device()};
  stream.record(copied);
  detail::once_for(device, [&] { return Stream{device}; }).follow(copied);
}

}  // namespace

detail::StreamState::StreamState(const Device& owner) : device{owner}, handle{create_stream(owner)} {}

detail::StreamState::StreamState(const Device& owner, driver::hipStream_t stream, std::shared_ptr<const void> its_owner)
    : device{owner},
      lender{std::move(its_owner)},
      handle{own<driver::hipStream_t>(owner, stream, [](driver::hipStream_t) { return driver::hipSuccess; })} {}

void detail::StreamState::drain() noexcept try {
  const driver::hipError_t status = detail::drain(state_of(device), handle.get());
  // The cpu provider reports it only once.
  if (status == driver::hipErrorLaunchFailure) state_of(device).check(status, "hipStreamSynchronize");
} catch (...) {
  fail_later(std::current_exception());
}

void detail::StreamState::fail_later(std::exception_ptr error) noexcept {
  const std::scoped_lock lock{failure_mutex_};
  if (!failure_) failure_ = std::move(error);
  has_failed_ = true;
}

void detail::StreamState::throw_failure() {
  const std::scoped_lock lock{failure_mutex_};
  has_failed_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

Stream::Stream(const Device& device) : state_{std::make_shared<detail::StreamState>(device)} {}

const Device& Stream::device() const noexcept { return state_->device; }

void Stream::upload(std::span<const std::byte> from, const Memory& to) const {
  prepare_transfer(*state_, to, from.size());
  state_->staging.upload(from, static_cast<std::byte*>(to.device_address()));
}

void Stream::download(const Memory& from, std::span<std::byte> to) const {
  prepare_transfer(*state_, from, to.size());
  if (to.empty()) return wait();
  state_->staging.download(static_cast<const std::byte*>(from.device_address()), to);
  state_->throw_if_failed();
}

void Stream::copy(const Memory& from, const Memory& to) const {
  detail::check_copy(from, to);
  const bool is_outgoing = device_of(to, device()) != device();
  if (is_outgoing) detail::expect_on(device(), from);
  if (from.size_bytes() == 0) return;
  const Device& other = device_of(is_outgoing ? to : from, device());
  if (other != device() && state_->is_capturing) refuse_captured();
  if (other.info().provider != device().info().provider) {
    const Stream theirs{other};
    wait();
    return copy_through_host(is_outgoing ? *this : theirs, from, is_outgoing ? theirs : *this, to);
  }
  const detail::DeviceState& state = detail::state_of(device());
  state.activate();
  REPRISE_HIP(state, hipMemcpyAsync, to.device_address(), from.device_address(), from.size_bytes(),
              driver::hipMemcpyDefault, state_->handle.get());
  if (other != device()) keep_busy(other, *this);
}

void Stream::record(const Event& event) const {
  detail::expect_on(device(), event);
  const detail::DeviceState& state = detail::state_of(device());
  state.activate();
  REPRISE_HIP(state, hipEventRecord, detail::handle_of(event), state_->handle.get());
}

void Stream::follow(const Event& event) const {
  if (event.device().info().provider != device().info().provider) {
    fail(ErrorCode::invalid_argument, "a stream of {} cannot follow an event of {}; wait for it on the host",
         device().info().spec, event.device().info().spec);
  }
  const detail::DeviceState& state = detail::state_of(device());
  state.activate();
  REPRISE_HIP(state, hipStreamWaitEvent, state_->handle.get(), detail::handle_of(event), 0);
}

void Stream::wait() const {
  const detail::DeviceState& state = activate_live(*state_);
  REPRISE_HIP(state, hipStreamSynchronize, state_->handle.get());
  state_->throw_if_failed();
}

void Stream::wait(Wait how) const {
  if (how == Wait::spin) return static_cast<void>(wait_for(detail::kForever, how));
  const detail::DeviceState& state = activate_live(*state_);
  {
    const std::scoped_lock lock{state_->alarm_mutex};
    record(state_->alarm);
  }
  state_->alarm.wait(Wait::block);
  // Waiting for an event may succeed although earlier work has failed, so query the stream too.
  REPRISE_HIP_READY(state, hipStreamQuery, state_->handle.get());
  state_->throw_if_failed();
}

bool Stream::wait_for(std::chrono::nanoseconds timeout, Wait how) const {
  const detail::DeviceState& state = activate_live(*state_);
  const auto is_idle = [&] { return REPRISE_HIP_READY(state, hipStreamQuery, state_->handle.get()); };
  if (!detail::poll(is_idle, timeout, how)) return false;
  state_->throw_if_failed();
  return true;
}

}  // namespace reprise
