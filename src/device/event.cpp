#include "core/error.hpp"
#include "device/event_state.hpp"
#include "device/waiting.hpp"

namespace reprise {

void detail::expect_on(const Device& device, const Event& event) {
  if (event.device() != device) {
    fail(ErrorCode::invalid_argument, "an event of {} cannot be used on {}", event.device().info().spec,
         device.info().spec);
  }
}

Event::Event(const Device& device, EventOptions options) {
  const unsigned flags = driver::kEventBlockingSync | (options.timed ? 0 : driver::kEventDisableTiming);
  state_ = std::make_shared<detail::EventState>(
      detail::EventState{device, detail::make_event(device, flags), options.timed});
}

const Device& Event::device() const noexcept { return state_->device; }

void Event::wait(Wait how) const {
  if (how == Wait::spin) return static_cast<void>(wait_for(detail::kForever, how));
  const detail::DeviceState& state = detail::state_of(device());
  state.activate();
  REPRISE_HIP(state, hipEventSynchronize, state_->handle.get());
}

bool Event::wait_for(std::chrono::nanoseconds timeout, Wait how) const {
  const detail::DeviceState& state = detail::state_of(device());
  state.activate();
  return detail::poll([&] { return REPRISE_HIP_READY(state, hipEventQuery, state_->handle.get()); }, timeout, how);
}

std::chrono::nanoseconds Event::time_since(const Event& start) const {
  detail::expect_on(device(), start);
  if (!state_->is_timed || !start.state_->is_timed)
    fail(ErrorCode::invalid_argument, "an event tells the time only if it was made with {{.timed = true}}");
  start.wait();
  wait();
  const detail::DeviceState& state = detail::state_of(device());
  float milliseconds = 0;
  const driver::hipError_t status =
      state.hip.hipEventElapsedTime(&milliseconds, detail::handle_of(start), detail::handle_of(*this));
  if (status == driver::hipErrorInvalidHandle)
    fail(ErrorCode::invalid_argument, "an event that was never recorded has no time");
  state.check(status, "hipEventElapsedTime");
  return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double, std::milli>{milliseconds});
}

}  // namespace reprise
