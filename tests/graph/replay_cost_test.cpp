#include <pthread.h>

#include <new>

#include "tests/graph/fixture.hpp"

namespace {

struct Cost {
  int allocations = 0;
  int locks = 0;
};

/// Null while this thread is not being watched.
thread_local Cost* cost = nullptr;

void note_lock() {
  if (cost != nullptr) ++cost->locks;
}

}  // namespace

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  if (cost != nullptr) ++cost->allocations;
  return std::malloc(bytes == 0 ? 1 : bytes);
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc{};
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

// The linker sends the library's calls here.
extern "C" {
int __real_pthread_mutex_lock(pthread_mutex_t* lock);
int __real_pthread_rwlock_rdlock(pthread_rwlock_t* lock);
int __real_pthread_rwlock_wrlock(pthread_rwlock_t* lock);
int __wrap_pthread_mutex_lock(pthread_mutex_t* lock) { return note_lock(), __real_pthread_mutex_lock(lock); }
int __wrap_pthread_rwlock_rdlock(pthread_rwlock_t* lock) { return note_lock(), __real_pthread_rwlock_rdlock(lock); }
int __wrap_pthread_rwlock_wrlock(pthread_rwlock_t* lock) { return note_lock(), __real_pthread_rwlock_wrlock(lock); }
}

namespace reprise {
namespace {

template <class Action>
Cost cost_of(const Action& action) {
  Cost total;
  cost = &total;
  const std::unique_ptr<Cost, void (*)(Cost*)> stop{&total, [](Cost*) { cost = nullptr; }};
  action();
  return total;
}

/// What the driver itself does is not ours to count.
template <auto kEntry>
void leave_out(driver::Table& table) {
  table.*kEntry = [](auto... arguments) {
    Cost* const watched = std::exchange(cost, nullptr);
    const driver::hipError_t status = (detail::state_of(test::device()).hip.*kEntry)(arguments...);
    cost = watched;
    return status;
  };
}

class ReplayCost : public test::GraphFixture {
 protected:
  ReplayCost() : GraphFixture{test::device_with(wrap)} {}

  static void wrap(detail::DeviceState& state) {
    using driver::Table;
    leave_out<&Table::hipSetDevice>(state.hip);
    leave_out<&Table::hipGraphLaunch>(state.hip);
    leave_out<&Table::hipGraphExecKernelNodeSetParams>(state.hip);
    leave_out<&Table::hipLaunchHostFunc>(state.hip);
    leave_out<&Table::hipEventRecord>(state.hip);
    leave_out<&Table::hipStreamSynchronize>(state.hip);
  }
};

TEST_F(ReplayCost, TheCountersSeeTheLibrary) {
  graph.launch(put, {}, cell(0), 1);
  const Cost seen = cost_of([&] { graph.instantiate(); });
  EXPECT_GT(seen.allocations, 0);
  EXPECT_GT(cost_of(graph_cache_stats).locks, 0);
}

TEST_F(ReplayCost, SettingReplayingAndWaitingAllocateNothingAndTakeNoLock) {
  const Param<unsigned> value;
  unsigned calls = 0;
  graph.launch(append, {}, cell(0, 512), value);
  const Node by_value = graph.launch(put, {}, cell(600), 0);
  graph.copy(cell(600), cell(601));
  graph.call([&] { ++calls; });
  graph.capture([&](const Stream& on) { put_natively(on, cell(602), 9); });
  graph.record(Event{device});
  Executable executable = graph.instantiate();
  executable.set_argument(by_value, 1, 1U);
  executable.replay(stream).wait();

  const Cost seen = cost_of([&] {
    for (unsigned run = 2; run <= 200; ++run) {
      executable.set(value, run);
      if (run % 2 == 0) executable.set_argument(by_value, 1, run);
      const Completion completion = executable.replay(stream);
      if (run % 100 == 0) completion.wait();
    }
  });
  EXPECT_EQ(seen.allocations, 0);
  EXPECT_EQ(seen.locks, 0);
  EXPECT_EQ(std::tuple(calls, cells[200], cells[601], cells[602]), std::tuple(200U, 200U, 200U, 9U));
}

}  // namespace
}  // namespace reprise
