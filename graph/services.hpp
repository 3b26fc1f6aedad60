#pragma once

#include <cstddef>
#include <map>
#include <mutex>

#include "device/device_state.hpp"
#include "reprise/launch.hpp"
#include "reprise/module.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

/// What `make` gave the first time for this device. It is kept for good, and must keep the device open.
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

/// The kernels of service_kernels.hip.
struct Services {
  Function copy;
  Function fill;
  Function refresh;
};

// Each device's are made on first use, and kept for good.
const Services& services_of(const Device& device, const std::filesystem::path& cache_dir = {});
/// For the work of instantiation, which must not wait behind the user's.
const Stream& setup_stream_of(const Device& device);

/// For a service kernel that moves `bytes`.
Geometry geometry_for_bytes(const Device& device, std::size_t bytes);

}  // namespace reprise::detail
