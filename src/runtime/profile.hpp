#pragma once

#include <chrono>
#include <vector>

#include "runtime/executor.hpp"

/// Times of a plan without cuts, in microseconds by the device's clock. Each of these runs it many times.
namespace reprise::runtime {

struct ProfileStep {
  const compiler::Launch* launch = nullptr;  ///< Null for a copy. Lives as long as the plan.
  Geometry geometry;
  std::size_t bytes = 0;
  double microseconds = 0;  ///< What it adds to the steps before it. Noise can make this negative.
};

bool can_profile(const Executor& executor);

/// Without copies, the inputs and outputs lie in device memory.
double device_time(const Executor& executor, bool with_copies, std::chrono::milliseconds budget);
/// Kernels overlap, so a step's time is the difference between two graphs: up to it, and up to the one before.
std::vector<ProfileStep> profile(const Executor& executor, std::chrono::milliseconds budget);
/// Bytes read and written in a microsecond, by a copy that no cache holds.
double copy_bandwidth(const Device& device);

}  // namespace reprise::runtime
