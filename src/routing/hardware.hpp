#pragma once

#include "reprise/device.hpp"
#include "routing/route.hpp"

namespace reprise::routing {

struct Found {
  Hardware hardware;
  std::optional<Device> device;
};

/// The device that `spec` names, else the one that REPRISE_DEVICE names, else the best GPU that Reprise can compile
/// for. A missing driver is an obstacle, and a name that can never be right is an error.
Found find_hardware(std::string_view spec);

}  // namespace reprise::routing
