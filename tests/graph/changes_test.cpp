#include <numeric>
#include <random>

#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

using Changes = test::GraphFixture;

TEST_F(Changes, EachQueuedRunKeepsItsOwnValuesMemoryAndGeometry) {
  graph.launch(mix, {}, Param{0U}, cell(99), 0);
  const Node node = graph.launch(put, {}, cell(0), 1);
  Executable executable = graph.instantiate();
  test::Gate gate{stream};
  executable.replay(stream);
  executable.set_argument(node, 0, cell(1, 2));
  executable.set_argument(node, 1, 2U);
  executable.set_geometry(node, {1, 2});
  executable.replay(stream);
  executable.set_argument(node, 0, cell(3, 2));
  executable.launch(stream);
  executable.set_argument(node, 0, cell(5, 2));
  executable.set_argument(node, 1, 3U);
  const Completion last = executable.replay(stream);
  gate.open();
  last.wait();
  EXPECT_EQ(first_cells(8), (std::vector{1U, 2U, 2U, 2U, 2U, 3U, 3U, 0U}));
}

TEST_F(Changes, ANewConflictGetsItsEdgeWhileTheOldGraphIsInFlight) {
  graph.launch(mix, {}, cell(9), cell(0), 1);
  const Node reader = graph.launch(mix, {}, cell(8), cell(1), 0);
  Executable executable = graph.instantiate();
  test::Gate gate{stream};
  executable.replay(stream);
  executable.set_argument(reader, 0, cell(0));
  const Completion last = executable.replay(stream);
  gate.open();
  last.wait();
  EXPECT_EQ(first_cells(2), (std::vector{32U, 32U}));
}

TEST_F(Changes, ANewRawPointerOverridesWhatTheNodeDeclared) {
  const auto raw = [&](int index) { return static_cast<unsigned*>(cell(index).device_address()); };
  graph.launch(put, {}, cell(0), 1);
  const Node node = graph.launch({.other_uses = {{writes(cell(1))}}}, put, {}, raw(1), 2);
  Executable executable = graph.instantiate();
  executable.set_argument(node, 0, raw(0));
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(2), (std::vector{2U, 0U}));
}

TEST_F(Changes, RandomOnesGiveTheResultOfProgramOrder) {
  struct Step {
    unsigned from, to, salt;
  };
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    const auto pick = [&](unsigned count) { return static_cast<unsigned>(random() % count); };
    std::vector<unsigned> expected(32);
    std::iota(expected.begin(), expected.end(), seed);
    const Buffer<unsigned> data{device, expected.size()};
    test::upload(stream, expected, data);
    std::vector<Step> steps;
    Graph program{device};
    for (unsigned index = 0; index < 12; ++index) {
      const auto [from, to, salt] = steps.emplace_back(Step{pick(32), pick(32), index});
      program.launch({.early_start = seed % 2 == 0}, mix, {}, data.subarray(from, 1), data.subarray(to, 1), salt);
    }
    Executable executable = program.instantiate();
    for (int run = 0; run < 20; ++run) {
      const Node node{pick(12)};
      const Step step = steps[node.index] = {pick(32), pick(32), pick(100)};
      executable.set_argument(node, 0, data.subarray(step.from, 1));
      executable.set_argument(node, 1, data.subarray(step.to, 1));
      executable.set_argument(node, 2, step.salt);
      executable.replay(stream);
      for (const auto [from, to, salt] : steps) expected[to] = expected[to] * 31 + expected[from] + salt;
    }
    ASSERT_EQ(test::download(stream, data), expected) << "seed " << seed;
  }
}

TEST_F(Changes, ReplacedMemoryLivesUntilItsRunsEndAndNoLonger) {
  Buffer<unsigned> old{device, 1};
  const std::weak_ptr watched = detail::Internal::state<Memory>(old);
  graph.launch(put, {}, old, 5);
  graph.copy(old, cell(0));
  Executable executable = std::exchange(graph, Graph{device}).instantiate();
  const Buffer<unsigned> next{device, 1};
  {
    test::Gate gate{stream};
    executable.replay(stream);
    executable.rebind(std::exchange(old, {}), next);
    executable.replay(stream);
    EXPECT_FALSE(watched.expired());
  }
  executable.set_argument({0}, 1, 6U);
  executable.replay(stream).wait();
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(cells[0], 6);
}

TEST_F(Changes, RebindMovesEveryPartOfARange) {
  graph.fill(cell(10), std::byte{1});
  graph.launch(put, {}, cell(11), 2);
  graph.copy(cell(10, 2), cell(0, 2));
  Executable executable = graph.instantiate();
  executable.rebind(cell(10, 2), cell(2, 2));
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(4), (std::vector{0x01010101U, 2U, 0x01010101U, 2U}));
  EXPECT_EQ(cells[10] + cells[11], 0);
}

TEST_F(Changes, TwoRebindsDoNotMergeBuffersThatWereToBeSwapped) {
  graph.launch(put, {}, cell(0), 1);
  graph.launch(put, {}, cell(1), 2);
  Executable merged = graph.instantiate();
  merged.rebind(cell(0), cell(1));
  EXPECT_ERROR(invalid_argument, "to swap", merged.rebind(cell(1), cell(0)));
  EXPECT_ERROR(invalid_argument, "to swap", merged.rebind(cell(1), cell(2)));
  merged.replay(stream).wait();
  EXPECT_ERROR(invalid_argument, "to swap", merged.rebind(cell(1), cell(0)));
  merged.rebind(cell(1), cell(2));
  merged.replay(stream).wait();
  EXPECT_EQ(first_cells(3), (std::vector{0U, 2U, 2U}));

  Executable swapped = graph.instantiate();
  for (const std::vector<unsigned>& expected : {std::vector{2U, 1U}, std::vector{1U, 2U}}) {
    swapped.rebind(cell(0), cell(9));
    swapped.rebind(cell(1), cell(0));
    swapped.rebind(cell(9), cell(1));
    swapped.replay(stream).wait();
    EXPECT_EQ(first_cells(2), expected);
  }
}

TEST_F(Changes, AnUpdateThatTheDriverRefusesCostsANewGraph) {
  static bool refuses = false;
  const Device faulty = test::device_with([](detail::DeviceState& state) {
    state.hip.hipGraphExecKernelNodeSetParams = [](auto... all) {
      const driver::Table& real = detail::state_of(test::device()).hip;
      return refuses ? driver::hipErrorOutOfMemory : real.hipGraphExecKernelNodeSetParams(all...);
    };
  });
  const Pinned<unsigned> out{faulty, 1};
  const Stream its_stream{faulty};
  Graph one{faulty};
  const Node node = one.launch(Module::compile(faulty, test::kKernels).kernel<unsigned*, unsigned>("put"), {}, out, 0);
  Executable executable = one.instantiate();
  for (const unsigned value : {1, 2, 3}) {
    refuses = value == 2;
    executable.set_argument(node, 1, value);
    executable.replay(its_stream).wait();
    EXPECT_EQ(out[0], value);
  }
}

TEST_F(Changes, ARefusedOneChangesNothing) {
  const Node node = graph.launch(put, {}, cell(0), 1);
  const Node with_param = graph.launch(mix, {}, Param{2U}, cell(1), 0);
  const Node copy = graph.copy(cell(0, 2), cell(2, 2));
  graph.call([] {}, {reads(cell(2, 2))});
  Executable executable = graph.instantiate();
  EXPECT_ERROR(invalid_argument, "no node 4", executable.set_argument({4}, 0, 1U));
  EXPECT_ERROR(invalid_argument, "none at index 2", executable.set_argument(node, 2, 1U));
  EXPECT_ERROR(invalid_argument, "4 bytes, not 8", executable.set_argument(node, 1, std::uint64_t{9}));
  EXPECT_ERROR(invalid_argument, "an integer, not a floating", executable.set_argument(node, 1, 9.0F));
  EXPECT_ERROR(invalid_argument, "is a value", executable.set_argument(node, 1, cell(9)));
  EXPECT_ERROR(invalid_argument, "is memory", executable.set_argument(node, 0, std::uint64_t{9}));
  EXPECT_ERROR(invalid_argument, "is a Param", executable.set_argument(with_param, 0, cell(9)));
  EXPECT_ERROR(invalid_argument, "not a kernel", executable.set_argument(copy, 0, cell(9)));
  EXPECT_ERROR(invalid_argument, "cannot be used on",
               executable.set_argument(node, 0, Memory::device(test::other_device(), 4)));
  EXPECT_ERROR(invalid_argument, "threads", executable.set_geometry(node, {1, 1025}));
  EXPECT_ERROR(invalid_argument, "8 bytes to 4", executable.rebind(cell(0, 2), cell(9)));
  EXPECT_ERROR(invalid_argument, "only partly", executable.rebind(cell(0), cell(9)));
  EXPECT_ERROR(invalid_argument, "overlap", executable.rebind(cell(0, 2), cell(3, 2)));
  EXPECT_ERROR(invalid_argument, "node 3 (callback)", executable.rebind(cell(2, 2), cell(8, 2)));
  EXPECT_ERROR(invalid_argument, "no node of this graph uses", executable.rebind(cell(8), cell(9)));
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(5), (std::vector{1U, 2U, 1U, 2U, 0U}));
}

}  // namespace
}  // namespace reprise
