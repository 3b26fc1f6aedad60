#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

namespace reprise::runtime {

/// How far a job on several threads has come.
class Steps {
 public:
  void expect(std::size_t more) { total_ += more; }
  /// Throws Cancelled if the job should end.
  void finish_one();
  void stop() { is_stopped_ = true; }
  double fraction() const;

 private:
  std::atomic<std::size_t> total_ = 0;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<bool> is_stopped_ = false;
};

/// Passes the progress of a series of stages to a user's callback, on the calling thread. It never goes back.
class Progress {
 public:
  /// `report` may be empty.
  explicit Progress(std::function<void(double)> report = {}) : report_{std::move(report)} {}

  /// Begins a stage that lasts until the whole is at `end`.
  void begin(double end);
  void show(double part_of_stage);
  /// A whole stage, on another thread. If this one is cancelled or the callback throws, the job ends at its next step.
  void run(double end, const std::function<void(Steps&)>& job);

 private:
  std::function<void(double)> report_;
  double start_ = 0;
  double end_ = 0;
  double shown_ = -1;
};

}  // namespace reprise::runtime
