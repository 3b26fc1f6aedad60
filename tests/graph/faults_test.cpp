// The library on an AMD device, real or posed, with each reported fault that it works round injected.

#include "tests/driver/faults.hpp"

#include <algorithm>

#include "graph/graph_cache.hpp"
#include "graph/trust.hpp"
#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

Device amd_with(std::string_view fault) {
  clear_graph_cache();
  const bool is_amd = detail::state_of(test::device()).is_amd();
  return test::with_fault(is_amd ? test::device() : Device::open("cpu:gfx942"), fault);
}

class WithFault : public test::GraphFixture, public ::testing::WithParamInterface<const char*> {
 protected:
  WithFault() : GraphFixture{amd_with(GetParam())} {}
  ~WithFault() override { clear_graph_cache(); }
};

#define WITH_FAULTS(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values(__VA_ARGS__), [](const auto& fault) { return fault.param; })

using AnyFault = WithFault;
WITH_FAULTS(AnyFault, "B01a", "B01b", "B02", "B03", "B04", "B05", "B08", "B09", "B10", "B11", "B12", "B13", "B15",
            "B16");

TEST_P(AnyFault, EveryKindOfNodeAndChangeGivesTheRightResult) {
  const Module counter = Module::compile(device, test::kCounter);
  const Buffer<unsigned> input{device, 1};
  const Buffer<unsigned> data{device, 3};
  const auto at = [&](std::size_t index) { return data.subarray(index, 1); };
  const Param<unsigned> scale;
  Graph child{device};
  child.launch(mix, {}, scale, at(2), 0);

  graph.copy(input, at(0));
  graph.fill(at(1), std::byte{1});
  graph.copy(at(1), at(2));
  graph.embed(child);
  graph.launch(counter.kernel<>("tick"), {});
  graph.copy(counter.global("count"), cell(3));
  const Node changed = graph.launch(put, {}, cell(4), 0);
  graph.launch(put, {}, cell(5), 55);
  graph.launch(put, {}, cell(6), 0);
  graph.capture([&](const Stream& on) { put_natively(on, cell(6), 66); });
  graph.copy(data, cell(0, 3));
  graph.call([&] { cells[7] = cells[0] + cells[6]; });

  unsigned run = 0;
  // The second executable finds the first's graphs in the cache.
  for (int instance = 0; instance < 2; ++instance) {
    Executable executable = graph.instantiate();
    for (int replay = 0; replay < 3; ++replay) {
      executable.set(scale, ++run);
      if (replay > 0) executable.set_argument(changed, 1, run);
      test::upload(stream, std::vector{100 * run}, input);
      executable.replay(stream).wait();
      EXPECT_EQ(first_cells(8), (std::vector{100 * run, 0x01010101U, 0x01010101U * 31 + run, run, replay > 0 ? run : 0,
                                             55U, 66U, 100 * run + 66}));
    }
  }
}

using LostCaptures = WithFault;
WITH_FAULTS(LostCaptures, "B01c");

TEST_P(LostCaptures, AreRefusedBeforeTheWorkIsCalled) {
  EXPECT_ERROR(unsupported, "leaves them out of the graph", graph.capture([](const Stream&) { ADD_FAILURE(); }));
  graph.launch(put, {}, cell(0), 7);
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], 7);
}

using UnsafeReplays = WithFault;
WITH_FAULTS(UnsafeReplays, "B13", "B15", "B16");

TEST_P(UnsafeReplays, BecomePlainLaunchesWithOneLogLine) {
  constexpr unsigned kSteps = 300;
  const Buffer<unsigned> input{device, 1};
  for (unsigned step = 0; step < kSteps; ++step) graph.launch(mix, {}, input, cell(0), step);
  graph.capture([&](const Stream& on) {
    for (unsigned step = 1; step <= kSteps; ++step) put_natively(on, cell(1), step);
  });
  ::testing::internal::CaptureStderr();
  graph.instantiate();
  Executable executable = graph.instantiate();
  const std::string said = ::testing::internal::GetCapturedStderr();
  ASSERT_NE(said.find("using plain launches"), std::string::npos);
  EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;

  unsigned expected = 0;
  for (unsigned run = 1; run <= 3; ++run) {
    test::upload(stream, std::vector{run}, input);
    executable.replay(stream);
    for (unsigned step = 0; step < kSteps; ++step) expected = expected * 31 + run + step;
  }
  stream.wait();
  EXPECT_EQ(first_cells(2), (std::vector{expected, kSteps}));
  EXPECT_EQ(test::strikes(), 0);
}

TEST_P(UnsafeReplays, RefuseCapturedWorkThatIsNoKernel) {
  const Buffer<unsigned> data{device, 1};
  EXPECT_ERROR(unsupported, "only kernels", graph.capture([&](const Stream& on) {
    REPRISE_HIP(detail::state_of(device), hipMemsetAsync, data.device_address(), 0, 4, detail::handle_of(on));
  }));
}

TEST(HipReleases, OnlyThoseWithUnsafeReplaysGoWithoutGraphs) {
  static int release = 0;
  const Device amd = test::with_fault(Device::open("cpu:gfx942"), "B13");
  detail::Internal::state(amd)->hip.hipRuntimeGetVersion = [](int* version) {
    *version = release;
    return driver::hipSuccess;
  };
  for (const auto& [version, is_unsafe] : {std::pair{60'443'482, false},
                                           {70'152'802, false},
                                           {70'226'015, true},
                                           {70'253'211, true},
                                           {71'300'000, false},
                                           {71'500'000, false}}) {
    release = version;
    EXPECT_EQ(detail::trust_in(amd).graphs, !is_unsafe) << version;
  }
}

using LeakingUpdates = WithFault;
WITH_FAULTS(LeakingUpdates, "B06", "B07");

TEST_P(LeakingUpdates, TakeBoundedMemoryAndAreNeverLost) {
  constexpr std::size_t kNodes = 256;
  for (std::size_t index = 0; index < kNodes; ++index) graph.launch(put, {}, cell(index), 0);
  Executable executable = graph.instantiate();
  for (unsigned run = 1; run <= test::kUpdatesUntilFull / kNodes + 8; ++run) {
    for (std::size_t index = 0; index < kNodes; ++index) executable.set_argument({index}, 1, run);
    executable.replay(stream).wait();
    ASSERT_EQ(first_cells(kNodes), std::vector(kNodes, run));
  }
  EXPECT_GT(test::most_bytes_leaked(), 0);
  EXPECT_LE(test::most_bytes_leaked(), 2 * detail::DriverGraph::kUpdateBudget * test::kBytesPerUpdate);
}

using DeepGraphs = WithFault;
WITH_FAULTS(DeepGraphs, "B17");

TEST_P(DeepGraphs, AreInstantiatedInParts) {
  unsigned expected = 0;
  for (unsigned step = 0; step < 5000; ++step) {
    graph.launch(mix, {}, cell(1), cell(0), step);
    expected = expected * 31 + step;
  }
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], expected);
}

using SpoiltCaptures = WithFault;
WITH_FAULTS(SpoiltCaptures, "B18");

TEST_P(SpoiltCaptures, DoNotReachTheNext) {
  EXPECT_ERROR(driver, "the capture failed", graph.capture([&](const Stream& on) {
    detail::state_of(device).hip.hipStreamSynchronize(detail::handle_of(on));
  }));
  graph.capture([&](const Stream& on) { put_natively(on, cell(0), 7); });
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], 7);
}

using LateRelease = WithFault;
WITH_FAULTS(LateRelease, "B19");

TEST_P(LateRelease, HoldsLittleMoreThanTheCacheDoes) {
  const auto grow = [&](std::size_t graphs) {
    for (; graphs > 0; --graphs) {
      graph.launch(put, {}, cell(0), 1);
      graph.instantiate();
    }
    return test::most_bytes_leaked();
  };
  const std::size_t when_full = grow(detail::graph_cache::kCapacity + 2);
  EXPECT_EQ(grow(2 * detail::graph_cache::kCapacity), when_full);
  EXPECT_GT(test::strikes(), 0);
}

using WrappingGrids = WithFault;
WITH_FAULTS(WrappingGrids, "B23");

TEST_P(WrappingGrids, AreRefusedBeforeTheDriverSeesThem) {
  const Geometry too_many{(1 << 24) + 4, 256};
  EXPECT_ERROR(invalid_argument, "2^32", graph.launch(nothing, too_many));
  const Node node = graph.launch(nothing, {});
  Executable executable = graph.instantiate();
  EXPECT_ERROR(invalid_argument, "2^32", executable.set_geometry(node, too_many));
  executable.replay(stream).wait();
  EXPECT_EQ(test::strikes(), 0);
}

}  // namespace
}  // namespace reprise
