#pragma once

#include <cstdlib>

#include "reprise/device.hpp"

namespace reprise::testing {

/// Whether to run the cases that take minutes or gigabytes too.
inline bool is_full_sweep() { return std::getenv("REPRISE_TEST_SWEEP") != nullptr; }

/// The device that REPRISE_DEVICE names, or the best.
inline const Device& sweep_device() {
  static const Device device = Device::best();
  return device;
}

}  // namespace reprise::testing
