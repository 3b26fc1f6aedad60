#include "core/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

namespace reprise {

class detail::ThreadPool {
 public:
  /// Throws only for a job that is not optional, if no thread can be started for it.
  void submit(PoolJob& job) {
    std::unique_lock lock{mutex_};
    *place_of(nullptr) = &job;
    try {
      for (const std::size_t threads = demand(); idle_ < threads; ++idle_) std::thread{[this] { serve(); }}.detach();
    } catch (const std::exception&) {
      if (!job.is_optional) {
        dequeue(job);
        throw;
      }
    }
    const bool wakes_many = job.wanted > 1;
    lock.unlock();
    wakes_many ? submitted_.notify_all() : submitted_.notify_one();
  }

  /// Waits for the job. Helpers that have not begun it no longer will.
  void finish(PoolJob& job) {
    std::unique_lock lock{mutex_};
    if (job.is_optional && job.wanted > 0) dequeue(job);
    ended_.wait(lock, [&] { return has_ended(job); });
  }

  void wait(const PoolJob& job) {
    std::unique_lock lock{mutex_};
    ended_.wait(lock, [&] { return has_ended(job); });
  }

  bool wait_for(const PoolJob& job, std::chrono::nanoseconds timeout) {
    std::unique_lock lock{mutex_};
    return timeout.count() == 0 ? has_ended(job) : ended_.wait_for(lock, timeout, [&] { return has_ended(job); });
  }

 private:
  static bool has_ended(const PoolJob& job) { return job.wanted == 0 && job.running == 0; }

  /// The link that points to `job`; for null, the end of the queue.
  PoolJob** place_of(const PoolJob* job) {
    PoolJob** place = &queue_;
    while (*place != job) place = &(*place)->next;
    return place;
  }

  void dequeue(PoolJob& job) {
    *place_of(&job) = job.next;
    job.wanted = 0;
  }

  std::size_t spare_helpers() const { return core_count() - 1 - helping_; }

  /// How many threads could begin a queued job now.
  std::size_t demand() const {
    std::size_t tasks = 0;
    std::size_t helpers = 0;
    for (const PoolJob* job = queue_; job != nullptr; job = job->next)
      (job->is_optional ? helpers : tasks) += job->wanted;
    return tasks + std::min(helpers, spare_helpers());
  }

  PoolJob* next_job() const {
    PoolJob* job = queue_;
    while (job != nullptr && job->is_optional && spare_helpers() == 0) job = job->next;
    return job;
  }

  void serve() {
    std::unique_lock lock{mutex_};
    // After a burst of tasks, the surplus threads end.
    while (next_job() != nullptr || idle_ <= core_count()) {
      submitted_.wait(lock, [&] { return next_job() != nullptr; });
      PoolJob& job = *next_job();
      const std::size_t helpers = job.is_optional ? 1 : 0;
      if (--job.wanted == 0) dequeue(job);
      ++job.running;
      helping_ += helpers;
      --idle_;
      if (next_job() != nullptr) submitted_.notify_one();
      lock.unlock();
      (*job.work)();
      lock.lock();
      ++idle_;
      helping_ -= helpers;
      if (--job.running == 0) ended_.notify_all();
    }
    --idle_;
  }

  std::mutex mutex_;
  std::condition_variable submitted_;
  std::condition_variable ended_;
  PoolJob* queue_ = nullptr;  ///< The jobs that still want a thread, oldest first.
  std::size_t idle_ = 0;      ///< Includes threads that are starting.
  std::size_t helping_ = 0;   ///< Threads that are running an optional job.
};

namespace {

/// Never destroyed, because static objects may use it at exit.
std::atomic<detail::ThreadPool*> current_pool = nullptr;

// A forked child has none of the pool's threads, and the pool's mutex may be held for ever.
[[maybe_unused]] const int kForkHandler = ::pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

detail::ThreadPool& pool() {
  detail::ThreadPool* known = current_pool;
  if (known != nullptr) return *known;
  auto made = std::make_unique<detail::ThreadPool>();
  return current_pool.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

}  // namespace

std::size_t core_count() {
  static const std::size_t count = [] {
    cpu_set_t allowed;
    return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  }();
  return count;
}

void run_with_helpers(std::size_t helpers, const std::function<void()>& work) {
  detail::PoolJob job{.work = &work, .is_optional = true, .wanted = std::min(helpers, core_count() - 1)};
  if (job.wanted == 0) return work();
  detail::ThreadPool& threads = pool();
  threads.submit(job);
  work();
  threads.finish(job);
}

void for_each_index(std::size_t count, std::size_t most_workers,
                    const std::function<void(std::size_t index, std::size_t worker)>& work) {
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> workers = 0;
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  run_with_helpers(std::max<std::size_t>(std::min(count, most_workers), 1) - 1, [&] {
    const std::size_t worker = workers++;
    try {
      for (std::size_t index = next++; index < count; index = next++) work(index, worker);
    } catch (...) {
      next = count;
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

Task::Task(std::function<void()> work)
    : work_{[this, work = std::move(work)] {
        try {
          work();
        } catch (...) {
          failure_ = std::current_exception();
        }
      }},
      job_{.work = &work_, .wanted = 1},
      pool_{pool()} {
  pool_.submit(job_);
}

Task::~Task() {
  // In a forked child, the thread that ran the task does not exist.
  if (&pool_ == current_pool) pool_.wait(job_);
}

bool Task::wait_for(std::chrono::nanoseconds timeout) const { return pool_.wait_for(job_, timeout); }

void Task::wait() const {
  pool_.wait(job_);
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace reprise
