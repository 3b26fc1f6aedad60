#pragma once

#include "reprise/device.hpp"
#include "reprise/error.hpp"

namespace reprise::detail {

/// What a device's driver gets right. Some ROCm releases refuse a module's kernels as nodes, share one set of arguments
/// among a kernel's nodes, or ignore updates, and neither the version nor an error code tells which.
struct Trust {
  bool graphs = true;
  bool updates = true;
};

/// On AMD, found once by running two small graphs. Makes the device current.
Trust trust_in(const Device& device);

/// Whether the device's HIP release is one on which any graph's launch may hang or give wrong results. Those faults
/// are races, so no trial can clear a release.
bool has_unsafe_replays(const Device& device);

/// Whether a capture records a module's launch; HIP 5.2 runs it at once instead. On AMD, found once by trying.
bool captures_launches(const Device& device);

/// Whether the driver has refused a call on a graph, so that plain launches may still work.
bool is_about_a_graph(const Error& error);
/// Says so the first time for a device.
void warn_of_plain_launches(const Device& device, const Error& cause);

}  // namespace reprise::detail
