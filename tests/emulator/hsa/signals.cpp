#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <thread>

#include "tests/emulator/hsa/runtime.hpp"

namespace emulator {
namespace {

/// Never freed, since HIP may destroy a signal that a packet or a handler still names.
struct Signal {
  std::atomic<i64> value;
  bool only_rises = false;
  u64 started = 0, ended = 0;
};

Signal& signal_of(hsa_signal_t handle) { return *reinterpret_cast<Signal*>(handle.handle); }

struct Watch {
  hsa_signal_t signal;
  hsa_signal_condition_t condition;
  i64 compared;
  hsa_amd_signal_handler handler;
  void* argument;
};

/// All waiters share one condition variable: there are few of them.
struct Waiters {
  std::mutex mutex;
  std::condition_variable changed;
  std::list<Watch> watches;
};

Waiters& waiters() {
  static auto& instance = *new Waiters;
  return instance;
}

template <class Change>
void announce(const Change& change) {
  {
    const std::lock_guard guard{waiters().mutex};
    change();
  }
  waiters().changed.notify_all();
}

[[noreturn]] void call_handlers() {
  for (;;) {
    Watch due{};
    i64 value = 0;
    wait_until([&] {
      std::list<Watch>& watches = waiters().watches;
      for (auto watch = watches.begin(); watch != watches.end(); ++watch) {
        value = value_of(watch->signal);
        if (!satisfies(value, watch->condition, watch->compared)) continue;
        due = *watch;
        watches.erase(watch);
        return true;
      }
      return false;
    });
    if (due.handler(value, due.argument)) announce([&] { waiters().watches.push_back(due); });
  }
}

template <class Times>
hsa_status_t get_times(hsa_signal_t signal, Times* times) {
  return answer(times, Times{signal_of(signal).started, signal_of(signal).ended});
}

}  // namespace

u64 timestamp() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds{1}; }

hsa_signal_t new_signal(i64 value) { return {reinterpret_cast<u64>(new Signal{value})}; }

hsa_signal_t new_doorbell() { return {reinterpret_cast<u64>(new Signal{-1, true})}; }

i64 value_of(hsa_signal_t signal) { return signal_of(signal).value; }

bool satisfies(i64 value, u32 condition, i64 compared) {
  switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ: return value == compared;
    case HSA_SIGNAL_CONDITION_NE: return value != compared;
    case HSA_SIGNAL_CONDITION_LT: return value < compared;
    default: return value >= compared;
  }
}

void wait_until(const std::function<bool()>& is_done) {
  std::unique_lock lock{waiters().mutex};
  waiters().changed.wait(lock, is_done);
}

void complete_after(hsa_signal_t signal, const std::function<void()>& work) {
  const u64 started = timestamp();
  work();
  if (signal.handle == 0) return;
  signal_of(signal).started = started;
  signal_of(signal).ended = timestamp();
  hsa_signal_subtract_relaxed(signal, 1);
}

}  // namespace emulator

using namespace emulator;

hsa_status_t hsa_signal_create(hsa_signal_value_t value, u32, const hsa_agent_t*, hsa_signal_t* signal) {
  return answer(signal, new_signal(value));
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t value, u32, const hsa_agent_t*, u64, hsa_signal_t* signal) {
  return answer(signal, new_signal(value));
}

hsa_status_t hsa_signal_destroy(hsa_signal_t) { return HSA_STATUS_SUCCESS; }

hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t signal) { return value_of(signal); }

void hsa_signal_silent_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) { signal_of(signal).value = value; }

void hsa_signal_store_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  Signal& stored = signal_of(signal);
  announce([&] { stored.value = stored.only_rises ? std::max(stored.value.load(), value) : value; });
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_store_relaxed(signal, value);
}

void hsa_signal_add_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  announce([&] { signal_of(signal).value += value; });
}

void hsa_signal_subtract_relaxed(hsa_signal_t signal, hsa_signal_value_t value) {
  hsa_signal_add_relaxed(signal, -value);
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t compared, u64 timeout, hsa_wait_state_t) {
  constexpr u64 kYear = u64{365} * 86'400 * 1'000'000'000;  // longer ones would overflow the clock
  i64 value = 0;
  std::unique_lock lock{waiters().mutex};
  waiters().changed.wait_for(lock, std::chrono::nanoseconds{std::min(timeout, kYear)}, [&] {
    value = value_of(signal);
    return satisfies(value, condition, compared);
  });
  return value;
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t condition,
                                          hsa_signal_value_t compared, hsa_amd_signal_handler handler, void* argument) {
  static std::once_flag started;
  std::call_once(started, [] { std::thread{call_handlers}.detach(); });
  announce([&] { waiters().watches.push_back({signal, condition, compared, handler, argument}); });
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t* times) {
  return get_times(signal, times);
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal, hsa_amd_profiling_async_copy_time_t* times) {
  return get_times(signal, times);
}

// Times are always recorded.
hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t*, int) { return HSA_STATUS_SUCCESS; }
hsa_status_t hsa_amd_profiling_async_copy_enable(bool) { return HSA_STATUS_SUCCESS; }
