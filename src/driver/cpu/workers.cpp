#include "driver/cpu/workers.hpp"

#include <sched.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace reprise::driver::cpu {
namespace {

class Pool {
 public:
  Pool() {
    for (int index = 0; index + 1 < processor_count(); ++index) std::thread{[this, index] { serve(index); }}.detach();
  }

  void run(int helpers, const std::function<void()>& work) {
    const std::unique_lock owner{owner_, std::try_to_lock};
    if (!owner) return work();
    std::unique_lock lock{mutex_};
    work_ = &work;
    wanted_ = helpers;
    ++round_;
    lock.unlock();
    posted_.notify_all();
    work();
    lock.lock();
    wanted_ = 0;
    ended_.wait(lock, [&] { return running_ == 0; });
  }

 private:
  void serve(int index) {
    std::unique_lock lock{mutex_};
    for (std::uint64_t served = 0;;) {
      posted_.wait(lock, [&] { return round_ != served && index < wanted_; });
      served = round_;
      ++running_;
      lock.unlock();
      (*work_)();
      lock.lock();
      if (--running_ == 0) ended_.notify_one();
    }
  }

  std::mutex owner_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable ended_;
  const std::function<void()>* work_ = nullptr;
  std::uint64_t round_ = 0;
  int wanted_ = 0;
  int running_ = 0;
};

}  // namespace

int processor_count() {
  static const int count = [] {
    cpu_set_t allowed;
    return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  }();
  return count;
}

void run_with_helpers(int helpers, const std::function<void()>& work) {
  if (helpers == 0) return work();
  static Pool& pool = *new Pool;
  pool.run(helpers, work);
}

}  // namespace reprise::driver::cpu
