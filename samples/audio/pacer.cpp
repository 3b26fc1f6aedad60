#include "pacer.hpp"

#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <thread>

#include "commands.hpp"

namespace audio {

double Timing::quantile(double share) const {
  const auto rank = static_cast<std::size_t>(std::ceil(share * static_cast<double>(microseconds.size()) - 1e-9));
  return microseconds[std::clamp<std::size_t>(rank, 1, microseconds.size()) - 1];
}

Timing Pacer::time(int blocks, const std::function<bool()>& callback, std::size_t most_misses) const {
  using Clock = std::chrono::steady_clock;
  constexpr int kWarmUp = 16;
  Timing timing;
  timing.microseconds.reserve(blocks);
  std::async(std::launch::async, [&] {
    // The system takes the core away from a real-time thread that never sleeps.
    const sched_param priority{.sched_priority = 70};
    timing.is_real_time = !spins && ::pthread_setschedparam(::pthread_self(), SCHED_FIFO, &priority) == 0;
    const auto step = std::chrono::duration_cast<Clock::duration>(period);
    Clock::time_point due = Clock::now();
    for (int block = -kWarmUp; block < blocks && timing.misses.size() <= most_misses && !is_interrupted; ++block) {
      if (!spins) std::this_thread::sleep_until(due);
      while (Clock::now() < due) {
      }
      const Clock::time_point start = Clock::now();
      const bool has_sound = callback();
      const std::chrono::duration<double, std::micro> taken = Clock::now() - start;
      // After a stall a host skips periods, and does not catch up in a burst.
      due = start - due < step ? due + step : start + step;
      if (block < 0) continue;
      timing.microseconds.push_back(taken.count());
      if (!has_sound || taken > period) timing.misses.push_back({block, taken.count()});
    }
  }).get();
  if (is_interrupted) fail("interrupted");
  std::ranges::sort(timing.microseconds);
  return timing;
}

}  // namespace audio
