#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <functional>
#include <random>

#include "engine.hpp"
#include "sound_file.hpp"
#include "tests/driver/harness.hpp"
#include "tests/support/onnx_writer.hpp"

namespace audio {

class Audio : public ::testing::Test {
 protected:
  static constexpr int kRate = 8000;
  static constexpr int kRamp = 80;
  static constexpr int kFade = 400;

  Audio() { std::filesystem::create_directories(folder_); }
  ~Audio() override { std::filesystem::remove_all(folder_); }

  static Signal noise(int channels, std::size_t frames, unsigned seed = 1) {
    Signal signal{channels, frames};
    std::mt19937 generator{seed};
    for (float& sample : signal.samples) sample = std::uniform_real_distribution<float>{-1, 1}(generator);
    return signal;
  }

  void save_response(const std::string& name, std::size_t frames, unsigned seed) const {
    SoundWriter writer{folder_ / name, 1, kRate, "float"};
    writer.write(noise(1, frames, seed), 0, frames);
    writer.commit();
  }

  /// y[n] = gain * x[n - 40] + x[n] + state, and the state counts the runs in hundredths.
  void save_model(const std::string& name, float gain) const {
    using enum reprise::ElementType;
    using reprise::testing::tensor_of;
    std::vector<float> taps(41);
    taps.front() = gain;
    taps.back() = 1;
    save(name, reprise::testing::OnnxGraph{}
                   .input("x", float32, {1, 1, "time"})
                   .input("count", float32, {1})
                   .initializer("taps", tensor_of({1, 1, 41}, taps))
                   .initializer("step", tensor_of<float>({1}, {gain == 0 ? 0.01F : 0}))
                   .node("Conv", {"x", "taps"}, {"echoed"})
                   .node("Add", {"echoed", "count"}, {"y"})
                   .node("Add", {"count", "step"}, {"next"})
                   .output("y", float32)
                   .output("next", float32));
  }

  /// A WaveNet of one channel and two layers, which look back 3 and 40 samples. captured() is its result.
  void save_capture(const std::string& name, float scale, int rate) const {
    const Json array = Json::parse(R"({"input_size": 1, "condition_size": 1, "channels": 1, "head_size": 1,
        "kernel_size": 2, "dilations": [3, 40], "activation": "Tanh", "gated": false, "head_bias": false})");
    const Json weights = {2, 0.5, -1, 0.25, 0.75, 1.5, -0.5, 1, 0.5, -0.25, -1, 0, 0, 0.5, scale};
    std::ofstream{folder_ / name} << Json{{"version", "0.5.4"},
                                          {"architecture", "WaveNet"},
                                          {"sample_rate", rate},
                                          {"config", {{"layers", {array}}, {"head_scale", scale}}},
                                          {"weights", weights}};
  }

  /// `x` gives the input that many samples ago.
  static double captured(double scale, const std::function<double(int)>& x) {
    const auto first = [&](int back) { return std::tanh(x(back + 3) - 2 * x(back) + 0.25 + 0.75 * x(back)); };
    const auto passed = [&](int back) { return 2 * x(back) + 1.5 * first(back) - 0.5; };
    return 0.5 * scale * (first(0) + std::tanh(passed(40) + 0.5 * passed(0) - 0.25 - x(0)));
  }

  void save(const std::string& name, const reprise::testing::OnnxGraph& graph) const {
    const std::vector<std::byte> bytes = graph.model();
    std::ofstream{folder_ / name, std::ios::binary}.write(reinterpret_cast<const char*>(bytes.data()),
                                                          std::ssize(bytes));
  }

  Chain chain_of(const std::string& stages, int channels = 2) const {
    Chain chain{kRate, channels};
    for (const Json& stage : Json::parse("[" + stages + "]")) chain.add({stage, "test"}, folder_);
    return chain;
  }

  static std::string model_stage(const std::string& file) {
    return R"({"type": "model", "history": 40, "state": {"count": "next"}, "file": ")" + file + "\"}";
  }

  /// Every stage that has state.
  Chain long_chain() const {
    save_response("a.wav", 700, 1);
    save_model("counting.onnx", 0);
    return chain_of(R"({"type": "filter", "sections": [{"type": "lowpass", "hz": 900}]}, {"type": "gain", "db": -20},
                       {"type": "convolve", "response": "a.wav"}, {"type": "limit", "lookahead_ms": 2},)" +
                    model_stage("counting.onnx"));
  }

  /// Frames `first` to `end`, in calls of the sizes in `split`, over and over.
  static void play(Engine& engine, Signal& in, Signal& out, std::size_t first, std::size_t end,
                   const std::vector<std::size_t>& split = {64}) {
    for (std::size_t call = 0; first < end; ++call) {
      const std::size_t frames = std::min(split[call % split.size()], end - first);
      engine.process(in.pointers(first).data(), out.pointers(first).data(), frames);
      first += frames;
    }
  }

  static Signal played(Engine& engine, Signal in, const std::vector<std::size_t>& split = {64}) {
    Signal out{engine.outputs(), in.frames};
    play(engine, in, out, 0, in.frames, split);
    return out;
  }

  const reprise::Device& device_ = reprise::test::device();
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / fmt::format("reprise-audio-{}", ::getpid());
};

}  // namespace audio
