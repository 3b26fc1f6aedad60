#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

namespace reprise::cli {

struct Latency {
  std::size_t runs = 0;
  double p50_us = 0;
  double p99_us = 0;
};

/// Of one time or more, in microseconds.
Latency latency_of(std::vector<double> times);
/// Times calls of `work` until there have been `min_runs`, at least one, and they have taken `min_time` together.
Latency measure(const std::function<void()>& work, std::size_t min_runs, std::chrono::milliseconds min_time);

}  // namespace reprise::cli
