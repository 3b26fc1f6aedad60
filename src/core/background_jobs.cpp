#include "core/background_jobs.hpp"

#include <atomic>
#include <chrono>
#include <memory>

#include "core/cancellation.hpp"

namespace reprise {

void BackgroundJobs::run(std::function<void()> job) {
  using namespace std::chrono_literals;
  if (!is_cancellable()) return job();
  const auto is_abandoned = std::make_shared<std::atomic<bool>>();
  std::list<Task> task;
  task.emplace_back([job = std::move(job), is_abandoned] {
    const CancellationScope scope{[&] { return is_abandoned->load(); }};
    job();
  });
  try {
    while (!task.front().wait_for(5ms)) throw_if_cancelled();
  } catch (const Cancelled&) {
    *is_abandoned = true;
    const std::scoped_lock lock{mutex_};
    abandoned_.splice(abandoned_.end(), task);
    throw;
  }
  const std::scoped_lock lock{mutex_};
  abandoned_.remove_if([](const Task& each) { return each.is_done(); });
  task.front().wait();
}

}  // namespace reprise
