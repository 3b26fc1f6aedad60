#pragma once

#include <cstddef>
#include <map>
#include <mutex>

#include "device/device_state.hpp"
#include "reprise/launch.hpp"
#include "reprise/module.hpp"
#include "reprise/stream.hpp"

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

/// The kernels of service_kernels.hip.
struct Services {
  Function copy;
  Function fill;
  Function refresh;
  Function copy_nonzero;
  Function copy_counted;
  Function copy_rows;
};

// These are made for each device on first use, and never destroyed.
const Services& services_of(const Device& device, const std::filesystem::path& cache_dir = {});
/// The same from the result of compile_services(), if the device has none yet.
const Services& services_from(const Device& device, std::span<const std::byte> code);
/// An internal stream for instantiation, which must not wait behind the user's work.
const Stream& setup_stream_of(const Device& device);

std::vector<std::byte> compile_services(std::string_view target, const std::filesystem::path& cache_dir);
/// Code that another build has compiled is good only if this is the same there.
std::string services_digest();

/// The launch geometry for a copy or fill of `bytes`.
Geometry geometry_for_bytes(const Device& device, std::size_t bytes);

}  // namespace reprise::detail
