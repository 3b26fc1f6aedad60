#pragma once

#include "reprise/device.hpp"
#include "reprise/error.hpp"

namespace reprise::detail {

/// Which graph features work in a device's driver. Some ROCm releases refuse a module's kernels as nodes, share one set
/// of arguments among a kernel's nodes, or ignore updates. Neither the version nor an error code reveals that.
struct Trust {
  bool graphs = true;
  bool updates = true;
};

/// On AMD this runs a self-test of two small graphs, once. Makes the device current.
Trust trust_in(const Device& device);

/// Whether the driver has conditional nodes that work, found once by trying.
bool has_conditional_nodes(const Device& device);

/// Whether the device's HIP release is one on which any graph launch may hang or give wrong results. Those bugs are
/// races, so a self-test cannot rule them out.
bool has_unsafe_replays(const Device& device);

/// Whether a capture records a module's launch; HIP 5.2 runs it at once instead. On AMD, found once by trying.
bool captures_launches(const Device& device);

/// Whether the error comes from a graph call, in which case plain launches may still work.
bool is_about_a_graph(const Error& error);
/// Warns about the fallback to plain launches, once for each device.
void warn_of_plain_launches(const Device& device, const Error& cause);

}  // namespace reprise::detail
