#include "cli/timing.hpp"

#include <algorithm>
#include <vector>

#include "core/shape.hpp"

namespace reprise::cli {

Latency measure(const std::function<void()>& work, std::size_t min_runs, std::chrono::milliseconds min_time) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  const Clock::time_point deadline = Clock::now() + min_time;
  Clock::time_point end;
  do {
    const Clock::time_point start = Clock::now();
    work();
    end = Clock::now();
    times.push_back(std::chrono::duration<double, std::micro>{end - start}.count());
  } while (times.size() < min_runs || end < deadline);
  return latency_of(std::move(times));
}

Latency latency_of(std::vector<double> times) {
  std::ranges::sort(times);
  const auto percentile = [&](int percent) { return times[ceil_div(std::ssize(times) * percent, 100) - 1]; };
  return {times.size(), percentile(50), percentile(99)};
}

}  // namespace reprise::cli
