#include <cmath>
#include <thread>

#include "stages/model_ports.hpp"
#include "tests/audio/fixture.hpp"

namespace audio {
namespace {

using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

constexpr std::size_t kLength = 2560;

TEST_F(Audio, EverySplitGivesTheSameSoundOneBlockLater) {
  const Signal in = noise(2, kLength);
  Engine regular{device_, long_chain(), {}};
  EXPECT_EQ(regular.latency(), 16);
  const Signal expected = played(regular, in, {64, 192});
  Engine engine{device_, long_chain(), {.irregular = true, .use_graph = false}};
  EXPECT_EQ(engine.latency(), 16 + 64);
  for (const std::vector<std::size_t>& split : {std::vector<std::size_t>{64}, {1}, {7, 0, 300, 63, 65}, {kLength}}) {
    engine.reset();
    const Signal out = played(engine, in, split);
    for (const int channel : {0, 1})
      EXPECT_TRUE(std::equal(out.channel(channel) + 64, out.channel(channel) + kLength, expected.channel(channel)));
  }
}

TEST_F(Audio, TheLatencyIsTheTrueDelayAndGrowsIfAHostTurnsIrregular) {
  Engine engine{device_, chain_of(R"({"type": "limit", "lookahead_ms": 2})", 1), {}};
  Signal click{1, 256};
  click.samples[3] = 0.5F;
  EXPECT_EQ(played(engine, click).samples.at(3 + 16), 0.5F);
  EXPECT_EQ(played(engine, click, {50}).samples.at(3 + 16 + 64), 0.5F);
  EXPECT_EQ(engine.latency(), 16 + 64);
}

TEST_F(Audio, EveryStageStartsAfreshAfterAReset) {
  Engine engine{device_, long_chain(), {}};
  const Signal first = played(engine, noise(2, kLength));
  EXPECT_NE(played(engine, noise(2, kLength)).samples, first.samples);
  engine.reset();
  EXPECT_EQ(played(engine, noise(2, kLength)).samples, first.samples);
}

TEST_F(Audio, AModelsStateAdvancesOnceInEachBlock) {
  save_model("counting.onnx", 0);
  Engine engine{device_, chain_of(model_stage("counting.onnx")), {}};
  const Signal out = played(engine, Signal{2, 256});
  for (std::size_t i = 0; i < out.samples.size(); ++i) ASSERT_NEAR(out.samples[i], 0.01 * (i % 256 >> 6), 1e-7);
}

TEST_F(Audio, AModelThatFailsIsSilentForOneBlockKeepsItsStateAndIsReported) {
  using enum reprise::ElementType;
  using reprise::testing::tensor_of;
  save("table.onnx", reprise::testing::OnnxGraph{}
                         .input("x", float32, {1, 1, "time"})
                         .input("count", float32, {1})
                         .initializer("table", tensor_of<float>({2}, {10, 20}))
                         .initializer("one", tensor_of<float>({1}, {1}))
                         .node("Cast", {"x"}, {"index"}, {{"to", 7}})
                         .node("Gather", {"table", "index"}, {"found"})
                         .node("Add", {"found", "count"}, {"y"})
                         .node("Add", {"count", "one"}, {"next"})
                         .output("y", float32)
                         .output("next", float32));
  Engine engine{device_, chain_of(R"({"type": "model", "file": "table.onnx", "state": {"count": "next"}})"), {}};
  Signal in{2, 256};
  in.samples[100] = 2;
  const Signal out = played(engine, in);
  const std::vector<float> blocks{10, 0, 11, 12, 10, 11, 12, 13};
  for (std::size_t i = 0; i < out.samples.size(); ++i) ASSERT_EQ(out.samples[i], blocks[i / 64]) << i;
  EXPECT_THAT([&] { engine.tidy(); },
              ThrowsMessage<reprise::Error>(HasSubstr("table.onnx': found (Gather): an index is out of range")));
  EXPECT_EQ(played(engine, Signal{2, 64}).samples.front(), 13);
  engine.tidy();
}

TEST_F(Audio, AModelsLookAheadIsLatency) {
  using enum reprise::ElementType;
  save("centred.onnx", reprise::testing::OnnxGraph{}
                           .input("x", float32, {1, 1, "time"})
                           .initializer("taps", reprise::testing::tensor_of<float>({1, 1, 5}, {1, 2, 3, 4, 5}))
                           .node("Conv", {"x", "taps"}, {"y"}, {{"pads", reprise::Shape{2, 2}}})
                           .output("y", float32));
  Engine engine{device_, chain_of(R"({"type": "model", "file": "centred.onnx"})", 1), {}};
  EXPECT_EQ(engine.latency(), 2);
  Signal click{1, 128};
  click.samples[62] = 1;
  const Signal out = played(engine, click);
  EXPECT_THAT(std::span{out.samples}.subspan(61, 7), ::testing::ElementsAre(0, 5, 4, 3, 2, 1, 0));
}

TEST_F(Audio, AnOpenFirstAxisIsABatchIfTheModelKeepsItApart) {
  using enum reprise::ElementType;
  for (const int axis : {0, 1}) {
    save("softmax.onnx", reprise::testing::OnnxGraph{}
                             .input("x", float32, {"batch", 1, "time"})
                             .node("Softmax", {"x"}, {"y"}, {{"axis", axis}})
                             .output("y", float32));
    const ModelFile file{.path = folder_ / "softmax.onnx"};
    EXPECT_EQ(ModelPorts(device_, file, kLeastBlock).takes_batches(64), axis == 1);
  }
}

TEST_F(Audio, AnOverflowDoesNotLast) {
  const char* filter =
      R"({"type": "gain", "db": 100}, {"type": "filter", "sections": [{"type": "lowpass", "hz": 900}]})";
  Engine engine{device_, chain_of(filter, 1), {}};
  Signal in = noise(1, 640);
  const Signal clean = played(engine, in);
  engine.reset();
  in.samples[10] = 3e38F;
  const Signal out = played(engine, in);
  EXPECT_TRUE(std::ranges::all_of(out.samples, [](float x) { return std::isfinite(x); }));
  EXPECT_NEAR(out.samples.back(), clean.samples.back(), 0.1);
}

TEST_F(Audio, AGainRampsAndASecondChangeStartsWhereTheFirstHasGot) {
  Engine engine{device_, chain_of(R"({"type": "mix", "matrix": [[1]]})", 1), {}};
  Signal ones{1, 256};
  std::ranges::fill(ones.samples, 1.0F);
  Signal out{1, 256};
  engine.change("mix", Json::parse(R"({"matrix": [[0]]})"));
  play(engine, ones, out, 0, 64);
  engine.change("mix", Json::parse(R"({"matrix": [[1]]})"));
  play(engine, ones, out, 64, 256);
  for (int i = 0; i < 256; ++i)
    ASSERT_NEAR(out.samples[i], i < 64 ? 1 - (i + 1.0) / kRamp : std::min(0.2 + 0.8 * (i - 63) / kRamp, 1.0), 1e-6)
        << i;
}

TEST_F(Audio, AFilterMovesToItsNewSettingsWithoutAJump) {
  const auto shelf = [](int db) {
    return fmt::format(R"("sections": [{{"type": "lowshelf", "hz": 900, "db": {}}}])", db);
  };
  Engine engine{device_, chain_of(R"({"type": "filter", )" + shelf(0) + "}", 1), {}};
  Signal ones{1, 640};
  std::ranges::fill(ones.samples, 1.0F);
  played(engine, ones);
  engine.change("filter", Json::parse("{" + shelf(-20) + "}"));
  const Signal out = played(engine, ones);
  EXPECT_NEAR(out.samples.front(), 1, 0.03);
  EXPECT_NEAR(out.samples.back(), 0.1, 1e-6);
  for (std::size_t i = 1; i < out.frames; ++i) ASSERT_NEAR(out.samples[i], out.samples[i - 1], 0.03) << i;
}

class Swaps : public Audio {
 protected:
  /// As if both had been running all along. The fade starts `lead_in` samples after the change.
  void expect_crossfade(const std::string& from, const std::string& to, const Json& patch, std::size_t lead_in = 0) {
    const std::size_t at = 1280 + lead_in / 64 * 128;
    const std::size_t length = at + lead_in / 64 * 64 + 1280;
    Signal in = noise(2, length);
    Engine engine{device_, chain_of(from), {}};
    Engine other{device_, chain_of(to), {}};
    const Signal before = played(engine, in);
    const Signal after = played(other, in);
    engine.reset();
    Signal out{2, length};
    play(engine, in, out, 0, at);
    engine.change(chain_of(from).stages[0].name, patch);
    play(engine, in, out, at, length);
    engine.tidy();
    std::vector<float> expected = before.samples;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const float share =
          std::clamp((static_cast<float>(i % length + 1) - static_cast<float>(at + lead_in)) / kFade, 0.0F, 1.0F);
      expected[i] += share * (after.samples[i] - expected[i]);
    }
    EXPECT_THAT(out.samples, Pointwise(FloatNear(1e-4), expected));
  }
};

TEST_F(Swaps, AResponseFadesInWithThePastItNeeds) {
  save_response("a.wav", 700, 1);
  save_response("b.wav", 500, 2);
  expect_crossfade(R"({"type": "convolve", "response": "a.wav"})", R"({"type": "convolve", "response": "b.wav"})",
                   {{"response", "b.wav"}});
}

TEST_F(Swaps, SoDoesAModel) {
  save_model("a.onnx", 1);
  save_model("b.onnx", -2);
  expect_crossfade(model_stage("a.onnx"), model_stage("b.onnx"), {{"file", "b.onnx"}});
}

TEST_F(Swaps, ALongResponseFirstRunsUnheardForTwoLongPartitions) {
  save_response("a.wav", 9000, 1);
  save_response("b.wav", 7000, 2);
  expect_crossfade(R"({"type": "convolve", "response": "a.wav", "wet": 0.1})",
                   R"({"type": "convolve", "response": "b.wav", "wet": 0.1})", {{"response", "b.wav"}}, 4096);
}

TEST_F(Swaps, ACaptureFirstRunsUnheardForItsHistory) {
  save_capture("a.nam", 1, kRate);
  save_capture("b.nam", -2, kRate);
  expect_crossfade(R"({"type": "model", "file": "a.nam"})", R"({"type": "model", "file": "b.nam"})",
                   {{"file", "b.nam"}}, 43);
}

TEST_F(Swaps, AtAnotherRateOneEndsAtTheNewSoundAndMustKeepThatRate) {
  save_capture("a.nam", 1, 11025);
  save_capture("b.nam", -2, 11025);
  save_capture("c.nam", 1, 16000);
  Engine engine{device_, chain_of(R"({"type": "model", "file": "a.nam"})", 1), {}};
  const Signal before = played(engine, noise(1, kLength));
  engine.reset();
  engine.change("model", {{"file", "b.nam"}});
  const Signal after = played(engine, noise(1, kLength));
  for (std::size_t i = 1000; i < kLength; ++i) ASSERT_NEAR(after.samples[i], -2 * before.samples[i], 1e-5) << i;
  EXPECT_THAT(
      [&] {
        engine.change("model", {{"file", "c.nam"}});
      },
      ThrowsMessage<std::runtime_error>(HasSubstr("at 16000 Hz in place of 11025 Hz")));
}

TEST_F(Audio, ARampAtAnotherRateIsStraightThroughIdleBlocks) {
  Chain chain{kRate, 1};
  chain.add({Json::parse(R"({"type": "mix", "matrix": [[1]]})"), "test"}, {}, 11025);
  chain.add({Json::parse(R"({"type": "limit", "ceiling_db": 6})"), "test"}, {}, 11025);
  Engine engine{device_, chain, {.block = 32, .ramp_ms = 100}};
  Signal ones{1, 1024};
  std::ranges::fill(ones.samples, 1.0F);
  played(engine, ones);
  engine.change("mix", Json::parse(R"({"matrix": [[0]]})"));
  const Signal out = played(engine, ones);
  for (std::size_t i = 200; i < 800; ++i) ASSERT_NEAR(out.samples[i - 1] - out.samples[i], 1.0 / 800, 5e-5) << i;
}

TEST_F(Swaps, OneThatIsRefusedChangesNothing) {
  Engine engine{device_, long_chain(), {}};
  const Signal before = played(engine, noise(2, 640));
  EXPECT_THAT(
      [&] {
        engine.change("convolve", {{"response", "absent.wav"}});
      },
      ThrowsMessage<std::runtime_error>(HasSubstr("absent.wav")));
  EXPECT_THAT(
      [&] {
        engine.change("limit", {{"lookahead_ms", 1}});
      },
      ThrowsMessage<std::runtime_error>(HasSubstr("from 16 to 8 samples")));
  engine.change("limit", Json::object());
  engine.reset();
  EXPECT_EQ(played(engine, noise(2, 640)).samples, before.samples);
}

TEST_F(Swaps, ManyFromAnotherThreadEndAtTheLast) {
  save_response("b.wav", 900, 2);
  Engine engine{device_, long_chain(), {}};
  const Signal expected = played(engine, noise(2, 640));
  std::atomic<bool> is_done = false;
  const std::jthread control{[&] {
    for (int round = 7; round >= 0; --round) {
      engine.change("convolve", {{"response", round % 2 == 0 ? "a.wav" : "b.wav"}});
      engine.change("gain", {{"db", -20 - round}});
    }
    is_done = true;
  }};
  while (!is_done) played(engine, noise(2, 64));
  played(engine, noise(2, 2 * kLength));
  engine.tidy();
  engine.reset();
  EXPECT_EQ(played(engine, noise(2, 640)).samples, expected.samples);
}

}  // namespace
}  // namespace audio
