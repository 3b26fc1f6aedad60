#pragma once

#include <cstddef>

#include "reprise/launch.hpp"
#include "reprise/module.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

/// The kernels of service_kernels.hip.
struct Services {
  Function copy;
  Function fill;
  Function refresh;
};

// Each device's are made on first use, and kept for good.
const Services& services_of(const Device& device);
/// For the work of instantiation, which must not wait behind the user's.
const Stream& setup_stream_of(const Device& device);

/// For a service kernel that moves `bytes`.
Geometry geometry_for_bytes(const Device& device, std::size_t bytes);

}  // namespace reprise::detail
