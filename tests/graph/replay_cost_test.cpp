#include "tests/graph/fixture.hpp"
#include "tests/support/cost.hpp"

namespace reprise {
namespace {

using test::Cost;
using test::cost_of;
using test::leave_out;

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
