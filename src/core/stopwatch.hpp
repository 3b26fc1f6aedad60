#pragma once

#include <chrono>

#include "core/log.hpp"

namespace reprise::log {

/// Logs, at the debug level, how long its scope took.
class Stopwatch {
 public:
  explicit Stopwatch(std::string_view what) : what_{what} {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() {
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start_;
    debug("{} took {:.1f} ms", what_, time.count());
  }

 private:
  std::string_view what_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace reprise::log
