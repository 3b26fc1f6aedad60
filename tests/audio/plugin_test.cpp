// The LV2 plugin, in a host on lilv.
#include <cstdlib>

#include "files.hpp"
#include "tests/audio/fixture.hpp"
#include "tests/audio/lv2_host.hpp"
#include "tests/support/cost.hpp"

namespace audio {
namespace {

using reprise::driver::Table;
using ::testing::HasSubstr;

constexpr std::size_t kLength = 3200;
constexpr float kPlaying = 1;
constexpr float kFailed = 2;

/// Changes a call of the device that the linked-in plugin opens, until the end of the scope.
template <auto kEntry>
class Replaced {
 public:
  using Call = std::remove_reference_t<decltype(Table{}.*kEntry)>;
  explicit Replaced(Call call) { real = std::exchange(entry(), call); }
  /// What the driver itself allocates and locks is not ours to count.
  Replaced()
      : Replaced{[](auto... arguments) {
          reprise::test::Cost* const watched = std::exchange(reprise::test::cost, nullptr);
          const reprise::driver::hipError_t status = real(arguments...);
          reprise::test::cost = watched;
          return status;
        }} {}
  Replaced(const Replaced&) = delete;
  Replaced& operator=(const Replaced&) = delete;
  ~Replaced() { entry() = real; }

 private:
  static Call& entry() { return const_cast<Call&>(reprise::detail::state_of(reprise::test::device()).hip.*kEntry); }
  static inline Call real = nullptr;
};

class Plugin : public Audio {
 protected:
  Plugin() {
    ::setenv("REPRISE_DEVICE", device_.info().spec.c_str(), 1);
    save_capture("amp.nam", 1, 48000);
    save_response("cab.wav", 400, 1);
    std::ofstream{folder_ / "eq.json"}
        << R"({"stages": [{"type": "filter", "sections": [{"type": "highpass", "hz": 90}]},
                  {"type": "convolve", "response": "cab.wav", "wet": 0.1, "dry": 1}]})";
  }

  std::string path(const char* name) const { return folder_ / name; }

  void choose_all(Lv2Host& host) const {
    host.choose("model", path("amp.nam"));
    host.choose("response", path("cab.wav"));
    host.choose("chain", path("eq.json"));
  }

  /// What `reprise-audio render` gives for all the files, as late as `latency`.
  void expect_rendered(const Signal& in, int rate, const Signal& actual, int latency,
                       const std::string& options) const {
    SoundWriter writer{path("in.wav"), in.channels, rate, "float"};
    writer.write(in, 0, in.frames);
    writer.commit();
    const std::string command =
        fmt::format("cd '{}' && '{}' render in.wav out.wav --chain eq.json --model amp.nam --ir cab.wav {}",
                    folder_.string(), (build_folder() / "bin/reprise-audio").string(), options);
    ASSERT_EQ(std::system(command.c_str()), 0);
    const Signal expected = read_response(path("out.wav")).signal;
    ASSERT_GT(std::ranges::max(expected.samples), 0.1);
    for (int channel = 0; channel < in.channels; ++channel) {
      EXPECT_TRUE(std::equal(actual.channel(channel) + latency, actual.channel(channel) + in.frames,
                             expected.channel(channel)));
    }
  }
};

TEST_F(Plugin, GivesTheSamplesOfRenderWithNoLatency) {
  Lv2Host host{{.kind = "stereo"}};
  choose_all(host);
  host.controls["input_gain"] = 6;
  host.controls["output_gain"] = -3.5;
  const Signal in = noise(2, kLength);
  const Signal out = host.play(in);
  EXPECT_EQ(host.latency(), 0);
  EXPECT_EQ(host.controls["condition"], kPlaying);
  expect_rendered(in, 48000, out, 0, "--block 64 --input-gain-db 6 --gain-db -3.5");
  host.activate();
  EXPECT_EQ(host.play(in).samples, out.samples);
}

TEST_F(Plugin, ReportsTheLatencyOfAnotherRateAndOfCallsOfAnySize) {
  Lv2Host host{{.rate = 44100, .period = 0}};
  choose_all(host);
  EXPECT_EQ(host.latency(), 64 + 64);
  const Signal in = noise(1, kLength);
  expect_rendered(in, 44100, host.play(in, {1, 300, 0, 64, 17}), 64 + 64, "--block 64");
}

TEST_F(Plugin, ItsStateBringsTheSoundBackAndHasAVersion) {
  Lv2Host first{{}};
  choose_all(first);
  EXPECT_TRUE(first.told.contains("StateChanged"));
  first.save(folder_ / "session");
  std::filesystem::rename(folder_ / "session", folder_ / "moved");
  Lv2Host second{{}};
  second.restore(folder_ / "moved");
  const Signal in = noise(1, kLength);
  EXPECT_EQ(second.play(in).samples, first.play(in).samples);
  EXPECT_NE(second.play(in).samples, in.samples);
  second.told.clear();
  second.send();
  second.play(in);
  EXPECT_THAT(second.told["model"], ::testing::EndsWith("amp.nam"));
  EXPECT_THAT(second.told["status"], HasSubstr("Playing on"));

  std::string state = read_file(folder_ / "moved/state.ttl", 1 << 20);
  state.at(state.find('1', state.find("audio#version"))) = '2';
  std::ofstream{folder_ / "moved/state.ttl"} << state;
  Lv2Host third{{}};
  third.restore(folder_ / "moved");
  EXPECT_EQ(third.play(in).samples, in.samples);
  EXPECT_THAT(third.told["status"], HasSubstr("version 2, and needs a later release"));
}

TEST_F(Plugin, ABadFilePassesTheSoundThroughAndIsKeptUntilItIsReplaced) {
  std::ofstream{folder_ / "%s bad.nam"} << R"({"version": "0.9.0"})";
  Lv2Host host{{}};
  const Signal in = noise(1, kLength);
  host.choose("response", path("cab.wav"));
  for (const auto& [file, why] : {std::pair{"absent.nam", "No such file"},
                                  {"cab.wav", "not an ONNX model"},
                                  {"%s bad.nam", R"(%s bad.nam': version: "0.9.0" is not supported)"}}) {
    host.activate();
    host.choose("model", path(file));
    EXPECT_EQ(host.play(in).samples, in.samples);
    EXPECT_EQ(host.controls["condition"], kFailed);
    EXPECT_EQ(host.told["model"], path(file));
    EXPECT_THAT(host.told["status"], HasSubstr(why));
    EXPECT_THAT(host.log, HasSubstr(why));
  }
  host.choose("model", "");
  EXPECT_NE(host.play(in).samples, in.samples);
  EXPECT_EQ(host.controls["condition"], kPlaying);
}

TEST_F(Plugin, WithNoGpuItPassesTheSoundThroughAndSaysSo) {
  ::unsetenv("REPRISE_DEVICE");
  Lv2Host host{{}};
  host.choose("model", path("amp.nam"));
  ::setenv("REPRISE_DEVICE", device_.info().spec.c_str(), 1);
  const bool has_gpu = reprise::Device::survey().devices.front().provider != reprise::Provider::cpu;
  const Signal in = noise(1, kLength);
  EXPECT_EQ(host.play(in).samples == in.samples, !has_gpu);
  EXPECT_THAT(host.told["status"], HasSubstr(has_gpu ? "Playing on" : "no GPU was found"));
}

TEST_F(Plugin, ANewFileFadesInAndAGainRamps) {
  std::ofstream{folder_ / "quiet.json"} << R"({"stages": [{"type": "mix", "matrix": [[0.25], [0.75]]}]})";
  Lv2Host host{{}};
  Signal ones{1, kLength};
  std::ranges::fill(ones.samples, 1.0F);
  host.send("chain", path("quiet.json"));
  const Signal faded = host.play(ones);
  host.controls["output_gain"] = 20;
  const Signal ramped = host.play(ones);
  for (int i = 0; i < static_cast<int>(kLength); ++i) {
    ASSERT_NEAR(faded.samples[i], 1 - 0.5 * std::clamp((i - 63) / 2400.0, 0.0, 1.0), 1e-6) << i;
    ASSERT_NEAR(ramped.samples[i], 0.5 + 4.5 * std::min((i + 1) / 480.0, 1.0), 1e-6) << i;
  }
}

TEST_F(Plugin, TheCallbackAllocatesAndLocksNothing) {
  const Replaced<&Table::hipSetDevice> set_device;
  const Replaced<&Table::hipGraphLaunch> launch;
  Lv2Host host{{.kind = "stereo", .rate = 44100, .period = 0, .descriptor = lv2_descriptor(1)}};
  Signal sound = noise(2, 100);
  for (const auto& [parameter, file] :
       {std::pair{"model", "amp.nam"}, {"response", "cab.wav"}, {"chain", "absent.json"}, {"chain", "eq.json"}}) {
    host.send(parameter, path(file));
    host.send();
    host.controls["input_gain"] -= 1;
    for (int call = 0; call < 30; ++call) {
      const auto [allocations, locks] = reprise::test::cost_of([&] { host.run(sound, 0, sound.frames); });
      ASSERT_EQ(allocations, 0);
      ASSERT_EQ(locks, 0);
      const int served = reprise::test::cost_of([&] { host.serve(); }).locks;
      ASSERT_TRUE(call > 0 || served > 0);
    }
    EXPECT_EQ(host.told[parameter], path(file));
  }
  EXPECT_EQ(host.controls["condition"], kPlaying);
}

TEST_F(Plugin, ALostDeviceCostsOneBlockAndThenPassesTheSoundThrough) {
  Lv2Host host{{.descriptor = lv2_descriptor(0)}};
  host.choose("model", path("amp.nam"));
  const Replaced<&Table::hipGraphLaunch> launch{[](auto...) { return reprise::driver::hipErrorInvalidValue; }};
  const Signal in = noise(1, kLength);
  const Signal out = host.play(in);
  EXPECT_THAT(std::span{out.samples}.subspan(64),
              ::testing::Pointwise(::testing::FloatEq(), std::span{in.samples}.subspan(64)));
  EXPECT_EQ(host.controls["condition"], kFailed);
  EXPECT_THAT(host.told["status"], HasSubstr("hipGraphLaunch"));
}

}  // namespace
}  // namespace audio
