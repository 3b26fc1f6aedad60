#pragma once

#include <map>
#include <mutex>

#include "device/device_state.hpp"

namespace reprise::detail {

/// Calls `make` once for each device and call site, and returns that result ever after. Results are found by the
/// device's address, so each must keep its device open.
template <class Make>
const auto& once_for(const Device& device, const Make& make) {
  forking::require_parent();
  static std::mutex mutex;
  static auto& known = *new std::map<const DeviceState*, decltype(make())>;
  const std::scoped_lock lock{mutex};
  const DeviceState* key = &state_of(device);
  if (!known.contains(key)) known.emplace(key, make());
  return known.at(key);
}

}  // namespace reprise::detail
