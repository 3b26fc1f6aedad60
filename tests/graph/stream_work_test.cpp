// What a stream does without a graph.

#include <thread>

#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using StreamWork = test::GraphFixture;

TEST_F(StreamWork, LaunchesRunInOrderAndAreChecked) {
  stream.launch(put, {1, 2}, cell(0, 2), 5);
  stream.launch(mix, {}, cell(0), cell(1), 1);
  stream.launch(nothing, {});
  stream.wait();
  EXPECT_EQ(first_cells(3), (std::vector<unsigned>{5, 161, 0}));
  EXPECT_ERROR(invalid_argument, "no extent may be zero", stream.launch(put, {0, 1}, cell(0), 5));
  EXPECT_ERROR(invalid_argument, "only a graph holds", stream.launch(append, {}, cell(0), Param<unsigned>{}));
  EXPECT_ERROR(invalid_argument, "this stream is for", Stream{test::other_device()}.launch(nothing, {}));
}

TEST_F(StreamWork, AModuleStaysLoadedUntilItsLaunchHasRun) {
  std::optional kernel{Module::compile(device, test::kKernels).kernel<unsigned*, unsigned>("put")};
  test::Gate gate{stream};
  stream.launch(*kernel, {}, cell(0), 7);
  auto unloaded = std::async(std::launch::async, [&] { kernel.reset(); });
  EXPECT_EQ(unloaded.wait_for(20ms), std::future_status::timeout);
  gate.open();
  unloaded.get();
  EXPECT_EQ(cells[0], 7);
}

TEST_F(StreamWork, AnUntypedLaunchChecksAParamsType) {
  const std::array<Argument, 2> arguments{writes(cell(0)), Param<float>{}};
  EXPECT_ERROR(invalid_argument, "argument 2", graph.launch_untyped(append, {}, arguments));
}

TEST_F(StreamWork, TimedEventsGiveTheTimeBetweenThem) {
  const Event start{device, {.timed = true}};
  const Event stop{device, {.timed = true}};
  EXPECT_ERROR(invalid_argument, "never recorded", stop.time_since(start));
  EXPECT_ERROR(invalid_argument, ".timed = true", stop.time_since(Event{device}));
  const auto before = std::chrono::steady_clock::now();
  stream.record(start);
  start.wait();
  test::Gate gate{stream};
  stream.record(stop);
  std::this_thread::sleep_for(20ms);
  gate.open();
  const std::chrono::nanoseconds taken = stop.time_since(start);
  EXPECT_GE(taken, 19ms);
  EXPECT_LE(taken, std::chrono::steady_clock::now() - before);
}

TEST_F(StreamWork, ACopyGoesWithinADeviceAndToAndFromAnother) {
  const std::vector<unsigned> values{1, 2, 3};
  for (const Device& other : {device, test::other_device()}) {
    const Buffer<unsigned> here{device, 3}, back{device, 3}, there{other, 3};
    test::upload(stream, values, here);
    stream.copy(here, there);
    stream.copy(there, back);
    EXPECT_EQ(test::download(stream, back), values);
    EXPECT_EQ(test::download(Stream{other}, there), values);
  }
  const Buffer<unsigned> far{test::other_device(), 2};
  EXPECT_ERROR(invalid_argument, "cannot be used on", stream.copy(far.subarray(0, 1), far.subarray(1, 1)));
  EXPECT_ERROR(invalid_argument, "overlap", stream.copy(cell(0, 2), cell(1, 2)));
  EXPECT_ERROR(invalid_argument, "cannot copy 4 bytes to 8", stream.copy(cell(0), far));
}

}  // namespace
}  // namespace reprise
