#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>

// The process's one thread pool. Threads start on demand, and a forked child gets a new, empty pool.
namespace reprise {

/// The number of cores that this process may run on.
std::size_t core_count();

/// Runs `work` on the calling thread and on up to `helpers` pool threads, and returns when all who began it have ended.
/// Helpers that are busy or slow to wake never join, so `work` must claim its share as it goes. It must not throw.
/// All calls together get at most `core_count() - 1` helpers. Allocates only to start a thread.
void run_with_helpers(std::size_t helpers, const std::function<void()>& work);

/// Calls `work(index, worker)` for each index below `count`, the lowest first, on up to `most_workers` threads,
/// including the caller's. Each thread has its own `worker` number, below `most_workers`. After a call throws, no more
/// begin, and the exception is rethrown when the rest have ended.
void for_each_index(std::size_t count, std::size_t most_workers,
                    const std::function<void(std::size_t index, std::size_t worker)>& work);

namespace detail {

class ThreadPool;

/// An entry in the pool's queue. The pool's mutex guards it.
struct PoolJob {
  const std::function<void()>* work = nullptr;
  bool is_optional = false;  ///< It asks for helpers, which may never come.
  std::size_t wanted = 0;    ///< Threads that have yet to begin it.
  std::size_t running = 0;
  PoolJob* next = nullptr;
};

}  // namespace detail

/// Runs a function on a pool thread. It never waits for a free thread, so it may block, and may wait for other tasks.
class Task {
 public:
  explicit Task(std::function<void()> work);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  /// Waits, and ignores an exception.
  ~Task();

  /// False if the function is still running after `timeout`.
  bool wait_for(std::chrono::nanoseconds timeout) const;
  bool is_done() const { return wait_for({}); }
  /// Waits, and rethrows what the function threw.
  void wait() const;

 private:
  std::exception_ptr failure_;
  std::function<void()> work_;
  detail::PoolJob job_;
  detail::ThreadPool& pool_;
};

}  // namespace reprise
