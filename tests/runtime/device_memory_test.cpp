// Inputs and outputs in the caller's device memory, on the caller's stream.
#include <numeric>

#include "runtime/models.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::ElementsAre;
using Floats = std::vector<float>;

Floats ramp(std::size_t size, float first) {
  Floats all(size);
  std::iota(all.begin(), all.end(), first);
  return all;
}

Floats negated(Floats all) {
  for (float& each : all) each = -each;
  return all;
}

/// y = -x
Model negation() { return load(OnnxGraph{}.input("x", float32, {"n"}).node("Neg", {"x"}, {"y"}).output("y")); }

/// y = -Reshape(x, shape)
Model reshaping() {
  OnnxGraph graph;
  graph.input("x", float32, {120}).input("shape", int64, {2}).node("Reshape", {"x", "shape"}, {"folded"});
  return load(graph.node("Neg", {"folded"}, {"y"}).output("y"));
}

/// y = next = sum + x[at]
Model summing() {
  OnnxGraph graph;
  graph.input("x", float32, {100}).input("at", int64, {1}).input("sum", float32, {1});
  graph.node("Gather", {"x", "at"}, {"step"}).node("Add", {"sum", "step"}, {"next"});
  return load(graph.node("Identity", {"next"}, {"y"}).output("next").output("y"));
}

class DeviceMemory : public ::testing::Test {
 protected:
  static Memory allocate(std::size_t bytes) { return Memory::device(counted_device(), bytes); }

  /// The copy is only queued, so a run that ignored the stream's order would miss it.
  DeviceTensor upload(const Tensor& tensor) const {
    DeviceTensor copy{allocate(tensor.bytes().size()), tensor.type(), tensor.shape()};
    stream_.upload(tensor.bytes(), copy.memory);
    return copy;
  }

  Floats download(const Memory& memory) const {
    Floats all(memory.size_bytes() / sizeof(float));
    stream_.download(memory, std::as_writable_bytes(std::span{all}));
    return all;
  }

  Stream stream_{counted_device()};
};

TEST_F(DeviceMemory, ASessionTakesAnySizeAndAlternatesWithHostTensors) {
  Session session{negation()};
  float first = 0;
  for (const std::size_t size : {3, 1000, 0, 64, 65, 3, 1000}) {
    const Floats x = ramp(size, ++first);
    const DeviceTensor y = session.run(stream_, {{"x", upload(list(x))}}).at("y");
    EXPECT_EQ(y.shape, Shape{std::ssize(x)});
    EXPECT_EQ(y.memory.host_address(), nullptr);
    EXPECT_EQ(download(y.memory), negated(x));
    EXPECT_EQ(values(session.run({{"x", list(negated(x))}}).at("y")), x);
  }
}

TEST_F(DeviceMemory, ASessionWritesToGivenMemoryWithoutAllocating) {
  Session session{negation()};
  const DeviceTensor x = upload(list(ramp(100, 1)));
  const Memory roomy = upload(list(Floats(101, 7))).memory;
  EXPECT_EQ(session.run(stream_, {{"x", x}}, {{"y", roomy}}).at("y").memory.size_bytes(), 400);
  Floats expected = negated(ramp(100, 1));
  expected.push_back(7);
  EXPECT_EQ(download(roomy), expected);

  const DriverCalls calls = calls_of([&] { session.run(stream_, {{"x", x}}, {{"y", x.memory}}); });
  EXPECT_EQ(download(x.memory), negated(ramp(100, 1)));
  EXPECT_EQ(calls.replays, 1);
  EXPECT_EQ(calls.waits, 1);
  EXPECT_EQ(calls.allocations + calls.instantiations + calls.modules, 0);
}

TEST_F(DeviceMemory, AShapeInDeviceMemoryIsReadInEachRun) {
  Session session{reshaping()};
  const DeviceTensor x = upload(list(ramp(120, 1)));
  const DeviceTensor shape = upload(indices({0, 0}));
  for (const std::int64_t rows : {2, 5, 2, 120, 5}) {
    stream_.upload(indices({rows, -1}).bytes(), shape.memory);
    const DeviceTensor y = session.run(stream_, {{"x", x}, {"shape", shape}}).at("y");
    EXPECT_THAT(y.shape, ElementsAre(rows, 120 / rows));
    EXPECT_EQ(download(y.memory), negated(ramp(120, 1)));
  }
}

TEST_F(DeviceMemory, StateIsSharedWithHostRunsAndSurvivesAFailure) {
  Session session{summing(), {.state = {{"next", "sum"}}}};
  const DeviceTensor x = upload(list(ramp(100, 0)));
  const auto run = [&](std::int64_t at) {
    return download(session.run(stream_, {{"x", x}, {"at", upload(indices({at}))}}).at("y").memory);
  };
  EXPECT_THAT(run(3), ElementsAre(3));
  EXPECT_THAT(values(session.run({{"x", list(ramp(100, 0))}, {"at", indices({4})}}).at("y")), ElementsAre(7));
  EXPECT_THAT([&] { run(100); }, fails_with("out of range"));
  EXPECT_THAT(run(5), ElementsAre(12));
  const DeviceTensors results =
      session.run(stream_, {{"x", x}, {"at", upload(indices({1}))}, {"sum", upload(list({50}))}});
  EXPECT_FALSE(results.contains("next"));
  EXPECT_THAT(run(2), ElementsAre(53));
}

TEST_F(DeviceMemory, ABoundPlanIsOneReplayWithNoCopyOrWait) {
  const Memory x = allocate(4000);
  const Memory y = allocate(4000);
  Plan plan = Session{negation()}.prepare({{"x", {1000}}}, {}, {{"x", x}}, {{"y", y}});
  for (const float first : {1.0F, 5.0F}) {
    stream_.upload(list(ramp(1000, first)).bytes(), x);
    const DriverCalls calls = calls_of([&] { plan.replay(stream_); });
    EXPECT_EQ(calls.replays, 1);
    EXPECT_EQ(calls.copies + calls.waits + calls.allocations + calls.instantiations, 0);
    EXPECT_EQ(download(y), negated(ramp(1000, first)));
  }
  EXPECT_EQ(plan.device_output("y").memory.device_address(), y.device_address());
  EXPECT_THAT([&] { plan.input<float>("x"); }, fails_with("the input 'x' is in device memory"));
  EXPECT_THAT([&] { plan.output<float>("y"); }, fails_with("the output 'y' is in device memory"));
}

TEST_F(DeviceMemory, APlanMixesPinnedTensorsAndSlicesThatAreNotAlignedTo16Bytes) {
  const Memory slice = allocate(404).slice(4, 400);
  Session session{negation()};
  Plan to_device = session.prepare({}, {{"x", list(ramp(100, 1))}}, {}, {{"y", slice}});
  Plan to_host = session.prepare({{"x", {100}}}, {}, {{"x", slice}}, {});
  to_device.replay(stream_);
  to_host.replay(stream_).wait();
  EXPECT_EQ(values(to_host.output_tensor("y")), ramp(100, 1));
}

TEST_F(DeviceMemory, ABoundPlanFollowsCuts) {
  const DeviceTensor shape = upload(indices({0, 0}));
  const Bindings inputs{{"x", upload(list(ramp(120, 1))).memory}, {"shape", shape.memory}};
  Session session{reshaping()};
  Plan plan = session.prepare({}, {}, inputs, {{"y", allocate(1000)}});
  EXPECT_TRUE(plan.has_cuts());
  for (const std::int64_t rows : {2, 5, 2}) {
    stream_.upload(indices({rows, -1}).bytes(), shape.memory);
    plan.replay(stream_).wait();
    EXPECT_THAT(plan.device_output("y").shape, ElementsAre(rows, 120 / rows));
    EXPECT_EQ(download(plan.device_output("y").memory), negated(ramp(120, 1)));
  }
  Plan cramped = session.prepare({}, {}, inputs, {{"y", allocate(100)}});
  for (int run = 0; run < 2; ++run) EXPECT_THAT([&] { cramped.replay(stream_); }, fails_with("has only 100"));
}

TEST_F(DeviceMemory, NamesEachMistake) {
  Session session{negation()};
  const Memory good = allocate(16);
  const Memory misaligned = allocate(20).slice(2, 16);
  const Memory foreign = Memory::device(test_device(), 16);
  const auto expect_refused = [&](const Memory& x, const Memory& y, const char* words) {
    EXPECT_THAT([&] { session.run(stream_, {{"x", {x, float32, {4}}}}, {{"y", y}}); }, fails_with(words));
    EXPECT_THAT([&] { session.prepare({{"x", {4}}}, {}, {{"x", x}}, {{"y", y}}); }, fails_with(words));
  };
  expect_refused(allocate(12), good, "the input 'x' takes 16 bytes, not 12");
  expect_refused(good, allocate(12), "takes 16 bytes, but its memory has only 12");
  expect_refused(misaligned, good, "the input 'x' is float32, so its address must be a multiple of 4");
  expect_refused(good, misaligned, "the output 'y' is float32, so its address must be a multiple of 4");
  expect_refused(foreign, good, "the input 'x' is in memory of");
  expect_refused(good, foreign, "the output 'y' is in memory of");

  const DeviceTensor x = upload(list({1, 2, 3, 4}));
  EXPECT_THAT([&] { session.run(Stream{test_device()}, {{"x", x}}); }, fails_with("the stream is of"));
  EXPECT_THAT([&] { session.run(stream_, {{"x", {good, int32, {4}}}}); }, fails_with("must be float32"));
  EXPECT_THAT([&] { session.run(stream_, {{"x", {good, float32, {-4}}}}); }, fails_with("negative extent"));
  EXPECT_THAT([&] { session.run(stream_, {}); }, fails_with("'x' was not given"));
  EXPECT_THAT([&] { session.run(stream_, {{"x", x}}, {{"z", good}}); }, fails_with("no output 'z'"));
  EXPECT_THAT([&] { session.prepare({{"x", {4}}}, {}, {{"x", good}}, {{"y", good}}); }, fails_with("overlaps"));
  EXPECT_THAT([&] { session.prepare({}, {{"x", list({1, 2, 3, 4})}}, {{"x", good}}, {}); }, fails_with("give one"));
  EXPECT_THAT(download(session.run(stream_, {{"x", x}}).at("y").memory), ElementsAre(-1, -2, -3, -4));
}

}  // namespace
}  // namespace reprise::testing
