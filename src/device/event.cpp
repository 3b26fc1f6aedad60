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

Event::Event(const Device& device)
    : state_{std::make_shared<detail::EventState>(
          detail::EventState{device, detail::make_event(device, driver::kEventBlockingSync)})} {}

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

}  // namespace reprise
