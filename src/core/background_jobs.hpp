#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "core/thread_pool.hpp"

namespace reprise {

/// Lets a cancelled thread stop waiting for a job that cannot be interrupted, such as a call of a kernel compiler. The
/// destructor waits for the jobs that were abandoned. Safe from any thread.
class BackgroundJobs {
 public:
  /// Returns when `job` has ended, or throws Cancelled and lets it go on, so `job` must own what it uses. An abandoned
  /// job is cancelled too. It is destroyed only after a later job has ended, so that job can reuse its results.
  void run(std::function<void()> job);

 private:
  std::mutex mutex_;
  std::list<Task> abandoned_;
};

}  // namespace reprise
