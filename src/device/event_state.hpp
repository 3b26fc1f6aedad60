#pragma once

#include "device/device_state.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

struct EventState {
  Device device;
  Handle<driver::hipEvent_t> handle;
  bool is_timed = false;
};

inline driver::hipEvent_t handle_of(const Event& event) noexcept { return Internal::state(event)->handle.get(); }

/// Throws unless `event` belongs to `device`.
void expect_on(const Device& device, const Event& event);

}  // namespace reprise::detail
