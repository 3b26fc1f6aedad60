#include "core/thread_pool.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <list>
#include <stdexcept>
#include <vector>

namespace reprise {
namespace {

TEST(ThreadPool, VisitsEachIndexOnceAlsoWhenNested) {
  std::vector<std::atomic<int>> visits(2500);
  for_each_index(50, 3, [&](std::size_t outer, std::size_t worker) {
    EXPECT_LT(worker, 3);
    for_each_index(50, 8, [&](std::size_t inner, std::size_t /*worker*/) { ++visits[50 * outer + inner]; });
  });
  for (const std::atomic<int>& count : visits) ASSERT_EQ(count, 1);
}

TEST(ThreadPool, PassesExceptionsOn) {
  const auto fail_at_seven = [](std::size_t index, std::size_t /*worker*/) {
    if (index == 7) throw std::range_error{"seven"};
  };
  EXPECT_THROW(for_each_index(100, 4, fail_at_seven), std::range_error);
  const Task task{[&] { fail_at_seven(7, 0); }};
  EXPECT_THROW(task.wait(), std::range_error);
}

TEST(ThreadPool, BlockedTasksHoldUpNeitherOtherTasksNorLoops) {
  const std::size_t count = 2 * core_count() + 1;
  std::latch all_running{static_cast<std::ptrdiff_t>(count + 1)};
  std::list<Task> tasks;
  while (tasks.size() < count) tasks.emplace_back([&] { all_running.arrive_and_wait(); });
  std::atomic<std::size_t> sum = 0;
  for_each_index(5, 4, [&](std::size_t index, std::size_t /*worker*/) { sum += index; });
  EXPECT_EQ(sum, 10);
  EXPECT_FALSE(tasks.front().is_done());
  all_running.count_down();
  for (const Task& task : tasks) EXPECT_TRUE(task.wait_for(std::chrono::minutes{1}));
}

TEST(ThreadPool, AForkedChildGetsThreadsOfItsOwn) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer ends a child of a threaded process that starts a thread";
#endif
  Task{[] {}}.wait();
  const pid_t child = ::fork();
  if (child == 0) {
    const Task task{[] {}};
    ::_exit(task.wait_for(std::chrono::minutes{1}) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace reprise
