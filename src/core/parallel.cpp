#include "core/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace reprise {

std::size_t thread_count() {
  static const std::size_t count = [] {
    cpu_set_t allowed;
    return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  }();
  return count;
}

void for_each_index(std::size_t count, std::size_t most_workers,
                    const std::function<void(std::size_t index, std::size_t worker)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto serve = [&](std::size_t worker) {
    try {
      for (std::size_t index = next++; index < count; index = next++) work(index, worker);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t worker = 1; worker < std::min({count, most_workers, thread_count()}); ++worker)
    helpers.push_back(std::async(std::launch::async, serve, worker));
  serve(0);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace reprise
