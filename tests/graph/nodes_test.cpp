#include "reprise/native.hpp"
#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

using Callbacks = test::GraphFixture;
using EventNodes = test::GraphFixture;
using Children = test::GraphFixture;
using Capture = test::GraphFixture;
using NativeGraphs = test::GraphFixture;

constexpr std::array kRuns{&Executable::replay, &Executable::launch};

TEST_F(Callbacks, RunBetweenTheKernelsThatTheirUsesName) {
  graph.launch(mix, {}, cell(9), cell(0), 1);
  graph.launch(put, {}, cell(5), 1);
  EXPECT_WAITS(graph.call([&] { cells[1] = cells[0] + 100; }, {reads(cell(0)), writes(cell(1))}), 0);
  EXPECT_WAITS(graph.copy(cell(1), cell(2)), 2);
  EXPECT_WAITS(graph.call([&] { cells[3] = cells[2] + cells[5]; }), 1, 3);
  Executable executable = graph.instantiate();
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(4), (std::vector{1U, 101U, 101U, 102U}));
  executable.launch(stream).wait();
  EXPECT_EQ(first_cells(4), (std::vector{32U, 132U, 132U, 133U}));
}

TEST_F(Callbacks, EachExecutableHasItsOwnCopy) {
  graph.call([this, count = 0U]() mutable { cells[0] = ++count; });
  Executable first = graph.instantiate();
  first.replay(stream);
  first.replay(stream).wait();
  EXPECT_EQ(cells[0], 2);
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], 1);
}

TEST_F(Callbacks, WhatOneThrowsComesOutOfTheNextWaitOnce) {
  graph.call([] { throw std::out_of_range{"mine"}; });
  Executable executable = graph.instantiate();
  for (const auto run : kRuns) {
    const Completion completion = (executable.*run)(stream);
    EXPECT_THROW(completion.wait(), std::out_of_range);
    EXPECT_NO_THROW(stream.wait());
  }
  EXPECT_ERROR(invalid_argument, "empty", graph.call({}));
  EXPECT_ERROR(invalid_argument, "cannot be used on",
               graph.call([] {}, {reads(Memory::device(test::other_device(), 4))}));
  EXPECT_EQ(graph.size(), 1);
}

TEST_F(EventNodes, CarryOrderFromOneGraphToAnotherInEveryRun) {
  const Event ready{device};
  const Stream second{device};
  graph.launch(mix, {}, cell(9), cell(0), 1);
  graph.record(ready);
  Graph reader{device};
  reader.follow(ready);
  reader.copy(cell(0), cell(1));
  Executable writes = graph.instantiate();
  Executable reads = reader.instantiate();
  unsigned expected = 0;
  for (const auto run : {kRuns[0], kRuns[0], kRuns[1]}) {
    test::Gate gate{stream};
    (writes.*run)(stream);
    const Completion read = (reads.*run)(second);
    EXPECT_FALSE(read.wait_for(std::chrono::milliseconds{10}));
    gate.open();
    read.wait();
    expected = expected * 31 + 1;
    EXPECT_EQ(cells[1], expected);
  }
  EXPECT_THROW(graph.record(Event{test::other_device()}), Error);
}

TEST_F(Children, AreOrderedByTheirMemoryAndShareParamsWithTheParent) {
  const Param<unsigned> value{3};
  Graph child{device};
  child.launch(mix, {}, cell(0), cell(1), 0);
  const Node inner = child.launch(mix, {}, value, cell(2), 0);
  Graph middle{device};
  middle.launch(put, {}, cell(8), 1);
  const Node nested = middle.embed(child);
  graph.launch(put, {}, cell(0), 5);
  const Node embedded = graph.embed(middle);
  graph.launch(mix, {}, cell(1), cell(3), 0);
  graph.launch(mix, {}, value, cell(4), 0);
  child.fill(cells, {});
  EXPECT_EQ(embedded, (Node{1, 3}));
  EXPECT_WAITS(embedded, 0);
  EXPECT_ERROR(invalid_argument, "no node 3", embedded[Node{3}]);

  Executable executable = graph.instantiate();
  executable.set(value, 7);
  executable.set_argument(embedded[nested][inner], 2, 100U);
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(5), (std::vector{5U, 5U, 107U, 5U, 7U}));
  EXPECT_ERROR(invalid_argument, "embedded graph", executable.set_geometry(embedded, {}));
  EXPECT_ERROR(invalid_argument, "cannot be embedded", graph.embed(Graph{test::other_device()}));
}

TEST_F(Children, AChainHasEdgesOnlyIntoItsFirstNodeAndOutOfItsLast) {
  Graph child{device, {.chain = true}};
  for (const int index : {0, 1, 2}) child.launch(mix, {}, cell(index), cell(10 + index), 0);
  graph.launch(put, {}, cell(1), 1);
  graph.launch(put, {}, cell(2), 2);
  const Node embedded = graph.embed(child);
  EXPECT_WAITS(embedded[{0}], 0, 1);
  EXPECT_WAITS(embedded[{1}], 2);
  EXPECT_WAITS(embedded[{2}], 3);
  EXPECT_WAITS(graph.copy(cell(11), cell(20)), 4);
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(std::tuple(cells[12], cells[20]), std::tuple(2U, 1U));
}

TEST_F(Children, KeepTheirExplicitEdgesAndTakeMoreAsAWhole) {
  const LaunchOptions blind{.other_uses = std::vector<Use>{}};
  auto* const digits = static_cast<unsigned*>(cell(0).device_address());
  const auto digit = [&](Graph& into, unsigned value) { return into.launch(blind, mix, {}, cell(9), digits, value); };
  Graph child{device};
  const Node second = digit(child, 2);
  child.order(second, digit(child, 3));
  const std::array parts{digit(graph, 1), graph.embed(child), graph.embed(Graph{device}), digit(graph, 4)};
  for (const int index : {0, 1, 2}) graph.order(parts[index], parts[index + 1]);
  EXPECT_ERROR(invalid_argument, "not added before", graph.order(parts[1], parts[1][{1}]));
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], ((1 * 31 + 2) * 31 + 3) * 31 + 4);
}

TEST_F(Children, AGraphCanEmbedItself) {
  graph.launch(mix, {}, cell(9), cell(0), 1);
  graph.embed(graph);
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], 32);
}

TEST_F(Capture, RecordsOthersWorkWithoutRunningIt) {
  const detail::DeviceState& state = detail::state_of(device);
  const Buffer<unsigned> between{device, 1};
  graph.fill(between, std::byte{1});
  graph.launch(put, {}, cell(5), 1);
  const Node captured = graph.capture(
      [&](const Stream& on) {
        REPRISE_HIP(state, hipMemcpyAsync, cell(0).device_address(), between.device_address(), sizeof(unsigned),
                    driver::hipMemcpyDefault, detail::handle_of(on));
        put_natively(on, cell(1), 7);
      },
      {reads(between), writes(cell(0, 2))});
  graph.launch(mix, {}, cell(1), cell(2), 1);
  graph.capture([](const Stream&) {});
  EXPECT_WAITS(captured, 0);
  Executable executable = graph.instantiate();
  EXPECT_EQ(cells[1], 0);
  for (const auto run : kRuns) {
    std::ranges::fill(cells, 0);
    (executable.*run)(stream).wait();
    EXPECT_EQ(first_cells(3), (std::vector{0x01010101U, 7U, 8U}));
  }
}

TEST_F(Capture, AFailedOneAddsNothingAndSpoilsNoOther) {
  Executable other = graph.instantiate();
  EXPECT_THROW(graph.capture([](const Stream&) { throw std::out_of_range{"mine"}; }), std::out_of_range);
  EXPECT_THROW(graph.capture([](const Stream& on) { on.wait(); }), Error);
  EXPECT_ERROR(invalid_argument, "Graph::embed", graph.capture([&](const Stream& on) { other.replay(on); }));
  EXPECT_ERROR(driver, "may not allocate, free or wait", graph.capture([&](const Stream& on) {
    detail::state_of(device).hip.hipStreamSynchronize(detail::handle_of(on));
  }));
  EXPECT_EQ(graph.size(), 0);
  graph.capture([&](const Stream& on) { put_natively(on, cell(0), 7); });
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], 7);
}

TEST_F(Capture, WorkThatTheDriverRefusesAsAChildRunsOnItsOwn) {
  const Device strict = test::device_with([](detail::DeviceState& state) {
    state.hip.hipGraphAddChildGraphNode = [](auto...) { return driver::hipErrorNotSupported; };
  });
  const Pinned<unsigned> out{strict, 2};
  Graph outer{strict};
  outer.capture([&](const Stream& on) { put_natively(on, out, 7); });
  outer.copy(out.subarray(0, 1), out.subarray(1, 1));
  outer.instantiate().replay(Stream{strict}).wait();
  EXPECT_EQ(out[1], 7);
}

TEST_F(NativeGraphs, AdoptedKernelsThatShareAGlobalKeepProgramOrder) {
  const Function take = Module::compile(device, test::kCounter).function("take");
  for (const int index : {0, 1, 2}) {
    graph.launch(Kernel<unsigned*>{native::adopt_function(device, native::handle(take))}, {}, cell(index));
  }
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(first_cells(3), (std::vector{0U, 1U, 2U}));
}

TEST_F(NativeGraphs, OursCanBeHandedOutAndTakenBackAsACopy) {
  Graph source{device};
  const Node node = source.launch(mix, {}, cell(0), cell(1), 0);
  source.copy(cell(1), cell(2));
  Executable executable = source.instantiate();
  executable.set_argument(node, 2, 10U);
  auto exposed = detail::own(device, static_cast<driver::hipGraph_t>(native::make_graph(executable)),
                             detail::state_of(device).hip.hipGraphDestroy);
  graph.launch(put, {}, cell(0), 5);
  EXPECT_WAITS(native::add_graph(graph, exposed.get()), 0);
  exposed.reset();
  graph.launch(mix, {}, cell(2), cell(3), 1);
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(first_cells(4), (std::vector{5U, 15U, 15U, 16U}));

  EXPECT_ERROR(invalid_argument, "null", native::add_graph(graph, nullptr));
  source.launch(append, {}, cells, Param{1U});
  EXPECT_ERROR(unsupported, "Params", native::make_graph(source.instantiate()));
}

}  // namespace
}  // namespace reprise
