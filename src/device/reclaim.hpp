#pragma once

#include "device/device_state.hpp"

namespace reprise::detail {

/// Registers the function that frees a higher layer's cached driver objects, and returns whether there were any.
void set_reclaimer(bool (*reclaimer)()) noexcept;
/// Calls the registered function. It may wait for a device, and change the current one.
bool reclaim();

/// The status of `call`, which gets a second try if it finds memory full and some can be reclaimed.
template <class Call>
driver::hipError_t call_with_room(const DeviceState& device, const Call& call) {
  const driver::hipError_t status = call();
  if (status != driver::hipErrorOutOfMemory || !reclaim()) return status;
  device.activate();
  return call();
}

}  // namespace reprise::detail
