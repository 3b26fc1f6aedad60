#include "graph/executable_state.hpp"
#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

using ExecutableTest = test::GraphFixture;

TEST_F(ExecutableTest, AnEmptyGraphRuns) {
  Executable executable = graph.instantiate();
  EXPECT_NO_THROW(executable.replay(stream).wait());
  EXPECT_NO_THROW(executable.launch(stream).wait());
}

TEST_F(ExecutableTest, KeepsAliveAllThatItUsesAndIgnoresLaterChanges) {
  Executable executable = [&] {
    const Module counter = Module::compile(device, test::kCounter);
    const Buffer<unsigned> between{device, 1};
    Graph local{device};
    local.launch(counter.kernel<>("tick"), {});
    local.launch(counter.kernel<unsigned*>("take"), {}, between);
    local.copy(between, cell(0));
    Executable made = local.instantiate();
    local.fill(cells, {});
    return made;
  }();
  executable.replay(stream);
  executable.launch(stream).wait();
  EXPECT_EQ(cells[0], 3);
}

TEST_F(ExecutableTest, ItsDestructorWaits) {
  graph.launch(put, {}, cell(0), 5);
  std::optional executable{graph.instantiate()};
  test::Gate gate{stream};
  executable->replay(stream);
  auto destroyed = std::async(std::launch::async, [&] { executable.reset(); });
  EXPECT_EQ(destroyed.wait_for(std::chrono::milliseconds{50}), std::future_status::timeout);
  gate.open();
  destroyed.get();
  EXPECT_EQ(cells[0], 5);
}

TEST_F(ExecutableTest, ParamsOfAnySizeStartAtTheirInitialValueInEachExecutable) {
  struct Three {
    double x, y, z;
  };
  const Param<char> small{1};
  const Param<Three> large{{10, 20, 30}};
  graph.launch(module.kernel<unsigned*, const char*, const Three*>("total"), {}, cell(0), small, large);
  Executable changed = graph.instantiate();
  Executable untouched = graph.instantiate();
  changed.set(large, {100, 200, 300});
  changed.replay(stream).wait();
  EXPECT_EQ(cells[0], 601);
  untouched.replay(stream).wait();
  EXPECT_EQ(cells[0], 61);
  EXPECT_ERROR(invalid_argument, "no node", changed.set(Param<char>{1}, 2));
  EXPECT_ERROR(invalid_argument, "holds 24 bytes, not 1", changed.set_bytes(large, small.initial()));
}

TEST_F(ExecutableTest, EachQueuedRunKeepsItsOwnParamEvenPastTheRing) {
  constexpr unsigned kRuns = 3 * detail::ParamBlock::kSlots + 5;
  const Param<unsigned> value;
  graph.launch(append, {}, cells, value);
  Executable executable = graph.instantiate();
  test::Gate gate{stream};
  auto queued = std::async(std::launch::async, [&] {
    for (unsigned run = 1; run <= kRuns; ++run) {
      executable.set(value, 1000 + run);
      run % 7 == 0 ? executable.launch(stream) : executable.replay(stream);
    }
  });
  EXPECT_EQ(queued.wait_for(std::chrono::milliseconds{100}), std::future_status::timeout);
  gate.open();
  queued.get();
  stream.wait();
  ASSERT_EQ(cells[0], kRuns);
  for (unsigned run = 1; run <= kRuns; ++run) ASSERT_EQ(cells[run], 1000 + run);
}

TEST_F(ExecutableTest, RunsOnDifferentStreamsKeepTheirOrder) {
  const Stream second{device};
  const Param<unsigned> value{1};
  graph.launch(append, {}, cells, value);
  Executable executable = graph.instantiate();
  test::Gate gate{stream};
  executable.replay(stream);
  executable.set(value, 2);
  const Completion last = executable.launch(second);
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  EXPECT_EQ(cells[0], 0);
  gate.open();
  last.wait();
  EXPECT_EQ(std::vector(&cells[0], &cells[3]), (std::vector{2U, 1U, 2U}));
  EXPECT_ERROR(invalid_argument, "cannot run on a stream of", executable.replay(Stream{test::other_device()}));
}

TEST_F(ExecutableTest, AGraphLongerThanOneDriverGraphKeepsItsOrderAndTakesChanges) {
  const unsigned count = 2 + (detail::state_of(device).is_amd() ? detail::kMostNodesOnAmd : detail::kMostNodes);
  const Param<unsigned> value{5};
  for (unsigned step = 0; step < count; ++step) graph.launch(mix, {}, value, cell(0), step);
  Executable executable = graph.instantiate();
  executable.set_argument({count - 1}, 2, 0U);
  executable.replay(stream).wait();
  unsigned expected = 0;
  for (unsigned step = 0; step < count; ++step) expected = expected * 31 + 5 + step % (count - 1);
  EXPECT_EQ(cells[0], expected);
}

TEST_F(ExecutableTest, AProfileRunsEachNodeOnceAndFindsTheSlowOne) {
  static constexpr std::chrono::milliseconds kNap{20};
  graph.launch(append, {}, cells, Param{7U});
  graph.call([] { std::this_thread::sleep_for(kNap); });
  graph.copy(cell(1), cell(9));
  const std::vector<NodeTiming> timings = graph.instantiate().profile(stream);
  EXPECT_EQ(std::tuple(cells[0], cells[9]), std::tuple(1U, 7U));
  ASSERT_EQ(timings.size(), 3);
  EXPECT_EQ(std::tuple(timings[0].name, timings[1].name, timings[2].name), std::tuple("append", "callback", "copy"));
  EXPECT_EQ(timings[2].node, Node{2});
  EXPECT_GE(timings[1].duration, kNap / 2);
  EXPECT_EQ(timings[2].start, timings[0].duration + timings[1].duration);
}

TEST(ChromeTrace, HasAnEventInMicrosecondsForEachNodeAndKeepsNamesAsText) {
  const NodeTiming timing{{3}, "a\"b\n", std::chrono::nanoseconds{1500}, std::chrono::nanoseconds{250}};
  EXPECT_EQ(chrome_trace({&timing, 1}),
            R"({"displayTimeUnit":"ns","traceEvents":[{"args":{"node":3},"dur":0.25,"name":"a\"b\n","ph":"X",)"
            R"("pid":1,"tid":1,"ts":1.5}]})"
            "\n");
}

/// Notes what reaches the driver, and can refuse a launch.
class Watched : public test::GraphFixture {
 protected:
  static const driver::Table& real() { return detail::state_of(test::device()).hip; }

  Watched() : GraphFixture{test::device_with(wrap)} {
    detail::trust_in(device);
    seen = {};
  }

  static void wrap(detail::DeviceState& state) {
    using namespace driver;
    state.hip.hipGraphAddKernelNode = [](hipGraphNode_t* node, hipGraph_t into, const hipGraphNode_t* after,
                                         std::size_t count, const hipKernelNodeParams* parameters) {
      seen.dependency_counts.push_back(count);
      return real().hipGraphAddKernelNode(node, into, after, count, parameters);
    };
    state.hip.hipGraphLaunch = [](hipGraphExec_t exec, hipStream_t on) {
      ++seen.launches;
      return seen.refuse ? hipErrorOutOfMemory : real().hipGraphLaunch(exec, on);
    };
    state.hip.hipStreamSynchronize = [](hipStream_t on) { return ++seen.waits, real().hipStreamSynchronize(on); };
    state.hip.hipEventRecord = [](hipEvent_t event, hipStream_t on) {
      return ++seen.events, real().hipEventRecord(event, on);
    };
    state.hip.hipGraphExecKernelNodeSetParams = [](hipGraphExec_t exec, hipGraphNode_t node,
                                                   const hipKernelNodeParams* parameters) {
      return ++seen.updates, real().hipGraphExecKernelNodeSetParams(exec, node, parameters);
    };
    // Early edges are noted and not made, so these graphs are not for running.
    state.extensions.add_early_edge = [](hipGraph_t, hipGraphNode_t, hipGraphNode_t) {
      return ++seen.early_edges, hipSuccess;
    };
  }

  struct Seen {
    std::vector<std::size_t> dependency_counts;
    int launches, waits, events, updates, early_edges;
    bool refuse;
  };
  static inline Seen seen;
};

TEST_F(Watched, AReplayIsOneLaunchAndItsWaitOneSynchronise) {
  const Param<unsigned> value;
  graph.launch(append, {}, cells, value);
  Executable executable = graph.instantiate();
  seen = {};
  for (unsigned run = 0; run < 200; ++run) {
    executable.set(value, run);
    executable.replay(stream).wait();
  }
  EXPECT_EQ(std::tuple(seen.launches, seen.waits, seen.events), std::tuple(200, 200, 0));
}

TEST_F(Watched, ARefusedReplayDoesNotShiftTheParams) {
  const Param<unsigned> value{1};
  graph.launch(append, {}, cells, value);
  Executable executable = graph.instantiate();
  seen.refuse = true;
  EXPECT_ERROR(out_of_memory, "hipGraphLaunch", executable.replay(stream));
  seen.refuse = false;
  executable.set(value, 2);
  executable.replay(stream).wait();
  EXPECT_EQ(std::vector(&cells[0], &cells[2]), (std::vector{1U, 2U}));
}

TEST_F(Watched, ChangesCostOneUpdateForEachNodeThatDiffers) {
  const Node changed = graph.launch(mix, {}, cell(0), cell(1), 0);
  const Node same = graph.launch(mix, {}, cell(1), cell(2), 0);
  Executable executable = graph.instantiate();
  seen = {};
  executable.set_argument(changed, 0, cell(5));
  executable.set_argument(changed, 2, 7U);
  executable.set_geometry(changed, {1, 1, 16});
  executable.set_argument(same, 2, 0U);
  executable.replay(stream);
  executable.replay(stream).wait();
  EXPECT_EQ(std::tuple(seen.updates, seen.launches, seen.events), std::tuple(1, 2, 0));
  EXPECT_TRUE(seen.dependency_counts.empty());
}

TEST_F(Watched, BuffersThatTakeTurnsStopCostingNewGraphs) {
  graph.launch(put, {}, cell(0), 1);
  graph.launch(put, {}, cell(1), 2);
  const Node reader = graph.launch(mix, {}, cell(0), cell(2), 0);
  Executable executable = graph.instantiate();
  for (unsigned run = 1; run < 8; ++run) {
    executable.set_argument(reader, 0, cell(run % 2));
    cells[2] = 0;
    executable.replay(stream).wait();
    EXPECT_EQ(cells[2], 1 + run % 2);
  }
  EXPECT_LE(seen.dependency_counts.size(), 2 * graph.size());
}

TEST_F(Watched, OnlyAmdGetsAChainUnasked) {
  for (const int index : {0, 1, 2}) graph.launch(put, {}, cell(index), 1);
  graph.instantiate();
  const std::size_t link = detail::state_of(device).is_amd() ? 1 : 0;
  EXPECT_EQ(seen.dependency_counts, (std::vector{0UL, link, link}));
}

TEST_F(Watched, EarlyEdgesLeadOnlyToKernelsWrittenForThemOnHopperAndLater) {
  for (const bool early : {true, true, false, true}) graph.launch({.early_start = early}, mix, {}, cell(0), cell(1), 0);
  graph.instantiate();
  const std::string& chip = device.info().architecture;
  const bool has_them = chip.starts_with("sm_") && std::stoi(chip.substr(3)) >= 90;
  const std::size_t link = has_them ? 0 : 1;
  EXPECT_EQ(seen.early_edges, has_them ? 2 : 0);
  EXPECT_EQ(seen.dependency_counts, (std::vector{0UL, link, 1UL, link}));
}

TEST_F(Watched, AnEmbeddedChainKeepsItsEarlyEdges) {
  Graph child{device, {.chain = true}};
  for (const int index : {0, 1, 2, 3}) child.launch({.early_start = true}, mix, {}, cell(index), cell(10 + index), 0);
  child.instantiate();
  const int alone = std::exchange(seen, {}).early_edges;
  graph.launch(put, {}, cell(2), 1);
  graph.launch(put, {}, cell(3), 1);
  graph.embed(child);
  graph.launch(mix, {}, cell(11), cell(20), 0);
  graph.instantiate();
  EXPECT_EQ(seen.early_edges, alone);
}

}  // namespace
}  // namespace reprise
