// The kernels that differ most between the host and a GPU, against float64. These also run on posed and emulated chips.
#include <cmath>
#include <numbers>

#include "tests/audio/fixture.hpp"

namespace audio {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

using Wide = std::vector<double>;

class Kernels : public Audio {
 protected:
  static Wide wide(const Signal& signal, int channel) {
    return {signal.channel(channel), signal.channel(channel) + signal.frames};
  }

  static void add_convolved(Wide& sum, const Wide& x, const Wide& taps) {
    for (std::size_t k = 0; k < taps.size(); ++k) {
      for (std::size_t i = k; taps[k] != 0 && i < sum.size(); ++i) sum[i] += taps[k] * x[i - k];
    }
  }

  /// A few taps in every partition, and at their edges.
  static std::shared_ptr<Signal> sparse_response(int channels, std::size_t frames) {
    auto response = std::make_shared<Signal>(noise(channels, frames, 7));
    for (std::size_t i = 0; i < response->samples.size(); ++i) {
      if (i % frames % 97 != 0 && (i % frames + 1) % 1024 > 1 && i % frames != frames - 1) response->samples[i] = 0;
    }
    return response;
  }
};

TEST_F(Kernels, EachChannelsTailIsOnTimeWhicheverBlockTransformsIt) {
  const auto response = sparse_response(5, 3100);
  Engine engine{device_, {kRate, 5, {{"convolve", 5, 5, Convolve{response}}}}, {.block = 32}};
  const Signal in = noise(5, 4224);
  const Signal out = played(engine, in);
  for (int channel = 0; channel < 5; ++channel) {
    Wide expected(in.frames);
    add_convolved(expected, wide(in, channel), wide(*response, channel));
    EXPECT_THAT(wide(out, channel), Pointwise(DoubleNear(1e-5), expected));
  }
}

TEST_F(Kernels, TrueStereoSumsFourPaths) {
  const auto response = sparse_response(4, 2100);
  Engine engine{device_, {kRate, 2, {{"convolve", 2, 2, Convolve{response, 1, 0.5}}}}, {.block = 32}};
  const Signal in = noise(2, 3200);
  const Signal out = played(engine, in);
  for (const int channel : {0, 1}) {
    Wide expected(in.frames);
    add_convolved(expected, wide(in, channel), {0.5});
    for (const int input : {0, 1}) add_convolved(expected, wide(in, input), wide(*response, 2 * input + channel));
    EXPECT_THAT(wide(out, channel), Pointwise(DoubleNear(1e-5), expected));
  }
}

TEST_F(Kernels, ElevenSectionsOnFiveChannels) {
  Filter filter;
  for (int s = 0; s < 11; ++s) filter.sections.push_back({0.9, 0.1 * s - 0.5, 0.2, 0.1 * s - 0.6, 0.25});
  Engine engine{device_, {kRate, 5, {{"filter", 5, 5, filter}}}, {.block = 32}};
  const Signal in = noise(5, 128);
  const Signal out = played(engine, in);
  for (int channel = 0; channel < 5; ++channel) {
    Wide expected = wide(in, channel);
    for (const auto& [b0, b1, b2, a1, a2] : filter.sections) {
      Wide y(in.frames);
      add_convolved(y, expected, {b0, b1, b2});
      for (std::size_t i = 1; i < y.size(); ++i) y[i] -= a1 * y[i - 1] + (i > 1 ? a2 * y[i - 2] : 0);
      expected = y;
    }
    EXPECT_THAT(wide(out, channel), Pointwise(DoubleNear(1e-6), expected));
  }
}

TEST_F(Kernels, AWaveNetStartsFromSilence) {
  save_capture("amp.nam", 1.5, kRate);
  Engine engine{device_, chain_of(R"({"type": "model", "file": "amp.nam"})", 3), {.block = 32}};
  const Signal in = noise(3, 256);
  const Signal out = played(engine, in);
  for (int channel = 0; channel < 3; ++channel) {
    const Wide x = wide(in, channel);
    Wide expected;
    for (int i = 0; i < 256; ++i)
      expected.push_back(captured(1.5, [&](int back) { return i < back ? 0 : x[i - back]; }));
    EXPECT_THAT(wide(out, channel), Pointwise(DoubleNear(2e-6), expected));
  }
}

TEST_F(Kernels, AnLstmKeepsItsState) {
  // A rate of its own would be resampled, and a low one has few samples to settle.
  constexpr int kSlow = kLeastRate;
  const std::vector<float> w = noise(1, 16, 3).samples;
  const Json config{{"input_size", 1}, {"hidden_size", 1}, {"num_layers", 1}};
  std::ofstream{folder_ / "cell.nam"} << Json{
      {"version", "0.5.4"}, {"architecture", "LSTM"}, {"config", config}, {"weights", w}, {"sample_rate", kSlow}};
  Chain chain{kSlow, 1};
  chain.add_files({.model = folder_ / "cell.nam"});
  Engine engine{device_, chain, {.block = 32}};
  const Signal in = noise(1, 128);
  double hidden = w[12];
  double cell = w[13];
  Wide expected;
  for (int i = -kSlow / 2; i < 128; ++i) {
    const auto gate = [&](int g) {
      return w[2 * g] * (i < 0 ? 0.0 : in.samples[i]) + w[2 * g + 1] * hidden + w[8 + g];
    };
    cell = cell / (1 + std::exp(-gate(1))) + std::tanh(gate(2)) / (1 + std::exp(-gate(0)));
    hidden = std::tanh(cell) / (1 + std::exp(-gate(3)));
    if (i >= 0) expected.push_back(w[14] * hidden + w[15]);
  }
  EXPECT_THAT(wide(played(engine, in), 0), Pointwise(DoubleNear(1e-6), expected));
}

TEST_F(Kernels, AResampledToneComesOutAsLateAsTheEngineSays) {
  // A gain takes any number of samples, and a limiter only whole blocks.
  for (const char* stage : {R"({"type": "gain", "db": 0})", R"({"type": "limit", "ceiling_db": 6})"}) {
    Chain chain{kRate, 1};
    chain.add({Json::parse(stage), "test"}, {}, 11025);
    Engine engine{device_, chain, {.block = 32}};
    const auto tone = [](int i) { return std::sin(2 * std::numbers::pi * 3500 * i / kRate); };
    Signal in{1, 512};
    for (int i = 0; i < 512; ++i) in.samples[i] = static_cast<float>(tone(i));
    const Signal out = played(engine, in);
    EXPECT_EQ(engine.latency(), std::string_view{stage}.find("gain") != std::string_view::npos ? 64 : 118);
    for (int i = 256; i < 512; ++i) ASSERT_NEAR(out.samples[i], tone(i - engine.latency()), 1e-4) << i;
  }
}

}  // namespace
}  // namespace audio
