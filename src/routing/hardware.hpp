#pragma once

#include "reprise/device.hpp"
#include "routing/route.hpp"

namespace reprise::routing {

struct Found {
  Hardware hardware;
  std::optional<Device> device;
};

/// The device that `spec` names, else the one that REPRISE_DEVICE names, else the best GPU that Reprise can compile
/// for. A missing driver is reported in the result's `obstacle`, and a malformed name throws.
Found find_hardware(std::string_view spec);

}  // namespace reprise::routing
