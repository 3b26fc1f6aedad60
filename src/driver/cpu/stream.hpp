#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "driver/cpu/chips.hpp"
#include "driver/types.hpp"

namespace reprise::driver::cpu {

/// How much of a stream's queue has run. Events keep it alive after the stream is destroyed.
struct Progress {
  std::mutex mutex;
  std::condition_variable advanced;
  std::uint64_t finished = 0;
};

/// A position in a stream, as an event holds it. A default one counts as reached.
struct Marker {
  std::shared_ptr<Progress> progress;
  std::uint64_t count = 0;

  bool is_passed() const;
  void wait() const;
};

/// A thread that runs tasks in order. Safe from any thread.
class Stream {
 public:
  explicit Stream(unsigned flags);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  /// Finishes the queue first.
  ~Stream();

  const Chip& chip() const noexcept { return *chip_; }
  void enqueue(std::function<void()> task);
  /// The end of what is queued now.
  Marker mark() const;
  /// Waits, and throws the first failure since the last call.
  void synchronize();
  /// If the stream is idle, throws its first failure as synchronize() does.
  bool is_idle();

  /// Waits for what is queued now on every stream.
  static void wait_for_all();
  /// The same for the streams that the null stream waits for: those not made as non-blocking.
  static void wait_for_blocking();

 private:
  static void wait_unless(unsigned flag);
  void serve();
  void throw_failure();

  const Chip* chip_ = current_chip;
  unsigned flags_;
  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
  // The mutex of the stream's progress guards these.
  std::condition_variable posted_;
  std::deque<std::function<void()>> tasks_;
  std::uint64_t queued_ = 0;
  hipError_t status_ = hipSuccess;
  std::string reason_;
  bool is_closing_ = false;

  std::thread thread_;
};

/// Safe from any thread.
class Event {
 public:
  explicit Event(unsigned flags) : is_timed_{(flags & kEventDisableTiming) == 0} {}

  void record(Stream& stream);
  Marker marker() const;
  float milliseconds_since(const Event& start) const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  Time time() const;

  const Chip* chip_ = current_chip;
  bool is_timed_;
  mutable std::mutex mutex_;
  Marker marker_;
  /// Written by the stream before it passes the marker.
  std::shared_ptr<Time> time_;
};

}  // namespace reprise::driver::cpu
