// What the audio thread does, and does not do.
#include <functional>

#include "tests/audio/fixture.hpp"
#include "tests/support/cost.hpp"

namespace audio {
namespace {

using namespace std::chrono_literals;
using reprise::detail::DeviceState;
using reprise::driver::Table;
using reprise::test::cost_of;
using reprise::test::leave_out;

// Logging and compiling both allocate, and so does any driver call but these, on `cpu`.
TEST_F(Audio, TheCallbackAllocatesAndLocksNothingThroughRampsSwapsAndResets) {
  const reprise::Device device = reprise::test::device_with([](DeviceState& state) {
    leave_out<&Table::hipSetDevice>(state.hip);
    leave_out<&Table::hipGraphLaunch>(state.hip);
    leave_out<&Table::hipStreamQuery>(state.hip);
  });
  save_response("b.wav", 900, 2);
  save_model("b.onnx", 1);
  Engine engine{device, long_chain(), {.patience = 1min}};
  Signal signal = noise(2, 640);
  const std::vector<float*> channels = signal.pointers();
  const auto expect_free = [&](std::size_t frames) {
    const auto [allocations, locks] = cost_of([&] {
      for (int call = 0; call < 100; ++call) engine.process(channels.data(), channels.data(), frames);
    });
    EXPECT_EQ(allocations, 0);
    EXPECT_EQ(locks, 0);
  };
  expect_free(64);
  const auto [allocations, locks] = cost_of([&] { engine.change("gain", {{"db", -30}}); });
  EXPECT_GT(allocations, 0);
  EXPECT_GT(locks, 0);
  engine.change("convolve", {{"response", "b.wav"}});
  engine.change("model", {{"file", "b.onnx"}});
  expect_free(128);
  engine.reset();
  expect_free(50);
  EXPECT_EQ(engine.misses(), 0);
}

TEST_F(Audio, WatchingForTheSamplesGivesTheSoundThatWaitingForTheDeviceDoes) {
  Engine watching{device_, long_chain(), {.patience = 1min}};
  Engine waiting{device_, long_chain(), {}};
  const Signal in = noise(2, 6400);
  EXPECT_EQ(played(watching, in).samples, played(waiting, in).samples);
}

TEST_F(Audio, ALargeBlockIsWholeWhenItsFirstSampleHasCome) {
  constexpr int kChannels = 1024;
  Engine engine{device_, Chain{48000, kChannels}, {.patience = 1min}};
  const Signal in = noise(kChannels, 64 * 50);
  for (int round = 0; round < 20; ++round) ASSERT_TRUE(played(engine, in).samples == in.samples) << round;
}

TEST_F(Audio, TheEnginesOwnMemoryGivesTheSameSound) {
  Engine engine{device_, long_chain(), {.patience = 1min}};
  const Signal in = noise(2, 640);
  const Signal expected = played(engine, in);
  engine.reset();
  for (std::size_t first = 0; first < in.frames; first += 64) {
    for (const int channel : {0, 1}) std::copy_n(in.channel(channel) + first, 64, &engine.input()[channel * 64]);
    const std::span<const float> out = engine.process_block();
    ASSERT_EQ(out.size(), 128);
    for (const int channel : {0, 1})
      ASSERT_TRUE(std::ranges::equal(out.subspan(channel * 64, 64), std::span{expected.channel(channel) + first, 64}));
  }
}

reprise::driver::hipError_t pretence = reprise::driver::hipSuccess;
std::vector<std::function<void()>> held_launches;

/// While `pretence` says that its streams are busy or broken, it holds graphs back. Otherwise they are never late.
reprise::Device pretending_device() {
  pretence = reprise::driver::hipSuccess;
  held_launches.clear();
  return reprise::test::device_with([](DeviceState& state) {
    static const Table& real = reprise::detail::state_of(reprise::test::device()).hip;
    state.hip.hipStreamQuery = [](auto stream) {
      return pretence != reprise::driver::hipSuccess ? pretence : real.hipStreamQuery(stream);
    };
    state.hip.hipGraphLaunch = [](auto graph, auto stream) {
      const auto run = [=] { return real.hipGraphLaunch(graph, stream), real.hipStreamSynchronize(stream); };
      if (pretence == reprise::driver::hipSuccess) return run();
      held_launches.emplace_back(run);
      return reprise::driver::hipSuccess;
    };
  });
}

TEST_F(Audio, ALateBlockIsCountedSilenceAndTheStreamRecovers) {
  Engine engine{pretending_device(), chain_of(R"({"type": "mix", "channels": 2})"), {.patience = 1ms}};
  const Signal in = noise(2, 256);
  pretence = reprise::driver::hipErrorNotReady;
  Signal in_place = in;
  play(engine, in_place, in_place, 0, 256);
  EXPECT_THAT(in_place.samples, ::testing::Each(0));
  EXPECT_EQ(engine.misses(), 4);
  ASSERT_EQ(held_launches.size(), 1);
  held_launches[0]();
  pretence = reprise::driver::hipSuccess;
  EXPECT_EQ(played(engine, in).samples, in.samples);
  EXPECT_EQ(engine.misses(), 4);
}

TEST_F(Audio, ALostDeviceIsSilenceAndAnErrorOnAnotherThread) {
  Engine engine{pretending_device(), chain_of(""), {.patience = 1ms}};
  pretence = reprise::driver::hipErrorInvalidValue;
  EXPECT_THAT(played(engine, noise(2, 128)).samples, ::testing::Each(0));
  EXPECT_TRUE(engine.process_block().empty());
  EXPECT_THROW(engine.tidy(), reprise::Error);
}

}  // namespace
}  // namespace audio
