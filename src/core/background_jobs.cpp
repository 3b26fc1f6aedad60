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
  std::future<void> done = std::async(std::launch::async, [job = std::move(job), is_abandoned] {
    const CancellationScope scope{[&] { return is_abandoned->load(); }};
    job();
  });
  try {
    while (done.wait_for(5ms) != std::future_status::ready) throw_if_cancelled();
  } catch (const Cancelled&) {
    *is_abandoned = true;
    const std::scoped_lock lock{mutex_};
    abandoned_.push_back(std::move(done));
    throw;
  }
  const std::scoped_lock lock{mutex_};
  abandoned_.remove_if([](const std::future<void>& each) { return each.wait_for(0s) == std::future_status::ready; });
  done.get();
}

}  // namespace reprise
