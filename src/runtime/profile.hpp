#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "runtime/executor.hpp"

/// Times of a plan, in microseconds by the device's clock. Each of these runs it many times.
namespace reprise::runtime {

struct ProfileStep {
  std::optional<compiler::Launch> launch;  ///< None for a copy, or for a conditional, which is timed as a whole.
  std::string kind = "copy";               ///< If there is no launch.
  Geometry geometry;
  std::size_t bytes = 0;
  plan::SegmentId segment = plan::kFirstSegment;
  std::size_t repeats = 1;  ///< How often a run passes through its segment.
  double microseconds = 0;  ///< What it adds to the steps before it, each time. Noise can make this negative.
};

/// Whether a profile serves the tuner. It waits at every cut, in each of about a hundred runs, and does not see into a
/// conditional.
inline bool can_profile(const Executor& executor) { return executor.plan().is_straight(); }

/// For a plan without cuts. Without copies, the inputs and outputs lie in device memory.
double device_time(const Executor& executor, bool with_copies, std::chrono::milliseconds budget);
/// The steps of the segments that a run passes through, in the order in which it first reaches them. Kernels overlap,
/// so a step's time is the difference between two graphs: one that ends with it, and one that ends just before it.
std::vector<ProfileStep> profile(Executor& executor, std::chrono::milliseconds budget);
/// Bytes read and written in a microsecond, by a copy that no cache holds.
double copy_bandwidth(const Device& device);

}  // namespace reprise::runtime
