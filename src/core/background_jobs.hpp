#pragma once

#include <functional>
#include <future>
#include <list>
#include <mutex>

namespace reprise {

/// Lets a cancelled thread leave a job that cannot be interrupted, such as a call of a kernel compiler. The destructor
/// waits for those that were left. Safe from any thread.
class BackgroundJobs {
 public:
  /// Returns when `job` has ended, or throws Cancelled and lets it go on, so it must own what it uses. It is then
  /// cancelled too, and is destroyed only when a later job has ended, which may reuse what it made.
  void run(std::function<void()> job);

 private:
  std::mutex mutex_;
  std::list<std::future<void>> abandoned_;
};

}  // namespace reprise
