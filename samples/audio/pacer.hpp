#pragma once

#include <chrono>
#include <functional>
#include <vector>

namespace audio {

struct Timing {
  struct Miss {
    int block;
    double microseconds;
  };

  /// The quantile by nearest rank, for `share` from 0 to 1.
  double quantile(double share) const;

  std::vector<double> microseconds;  ///< Of each callback, ascending.
  std::vector<Miss> misses;          ///< Those that gave silence, or took longer than the period.
  bool is_real_time = false;         ///< The system allowed a real-time priority.
};

/// Calls back once in each period, on a thread of its own, as an audio host does.
struct Pacer {
  std::chrono::duration<double> period;
  bool spins = false;

  /// `callback` gives false for silence. The run ends early once `most_misses` are passed.
  Timing time(int blocks, const std::function<bool()>& callback, std::size_t most_misses = -1) const;
};

}  // namespace audio
