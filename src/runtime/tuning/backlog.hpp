#pragma once

#include <deque>
#include <functional>
#include <list>
#include <mutex>

#include "core/thread_pool.hpp"

namespace reprise::runtime {

/// Runs jobs in order, on at most `most_threads` of the pool's threads. The destructor waits for those that have begun,
/// and drops the rest.
class Backlog {
 public:
  explicit Backlog(std::size_t most_threads) : most_threads_{most_threads} {}
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  ~Backlog() {
    const std::scoped_lock lock{mutex_};
    jobs_.clear();
  }

  /// The job must not throw.
  void add(std::function<void()> job) {
    const std::scoped_lock lock{mutex_};
    jobs_.push_back(std::move(job));
    if (serving_ == most_threads_) return;
    tasks_.remove_if([](const Task& task) { return task.is_done(); });
    tasks_.emplace_back([this] { serve(); });
    ++serving_;
  }

 private:
  void serve() {
    std::unique_lock lock{mutex_};
    while (!jobs_.empty()) {
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      lock.lock();
    }
    --serving_;
  }

  std::size_t most_threads_;
  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  std::size_t serving_ = 0;
  std::list<Task> tasks_;  ///< Last, so that they end before the rest is destroyed.
};

}  // namespace reprise::runtime
