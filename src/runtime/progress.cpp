#include "runtime/progress.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/cancellation.hpp"
#include "core/thread_pool.hpp"

namespace reprise::runtime {

void Steps::finish_one() {
  ++done_;
  if (is_stopped_) throw Cancelled{};
}

double Steps::fraction() const {
  const auto done = static_cast<double>(done_);
  return done / std::max(static_cast<double>(total_), 1.0);
}

void Progress::begin(double end) {
  start_ = std::exchange(end_, end);
  show(0);
}

void Progress::show(double part_of_stage) {
  throw_if_cancelled();
  const double whole = std::lerp(start_, end_, part_of_stage);
  if (whole <= shown_) return;
  shown_ = whole;
  if (report_) report_(whole);
}

void Progress::run(double end, const std::function<void(Steps&)>& job) {
  using namespace std::chrono_literals;
  begin(end);
  Steps steps;
  const Task task{[&] { job(steps); }};
  try {
    while (!task.wait_for(20ms)) show(steps.fraction());
  } catch (...) {
    steps.stop();
    throw;
  }
  task.wait();
}

}  // namespace reprise::runtime
