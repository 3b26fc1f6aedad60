#include <algorithm>
#include <cmath>
#include <random>

#include "commands.hpp"
#include "cpu_chain.hpp"
#include "engine.hpp"
#include "pacer.hpp"

namespace audio {
namespace {

using Report = nlohmann::ordered_json;

constexpr int kReportVersion = 1;
constexpr double kMostError = -90;

Signal noise(int channels, std::size_t frames, float size, unsigned seed) {
  Signal signal{channels, frames};
  std::minstd_rand generator{seed};
  std::uniform_real_distribution<float> uniform{-size, size};
  std::ranges::generate(signal.samples, [&] { return uniform(generator); });
  return signal;
}

/// The default chain: eight biquads, and an impulse response of one second for each channel.
Chain standard_chain(int rate, int channels) {
  Json sections = Json::array();
  for (int band = 0; band < 8; ++band)
    sections.push_back(
        {{"type", "peak"}, {"hz", rate * 0.00125 * (1 << band)}, {"q", 1.4}, {"db", band % 2 == 0 ? 3 : -3}});
  Chain chain{rate, channels};
  chain.add({Json{{"type", "filter"}, {"sections", sections}}, "the benchmark"});
  chain.stages.push_back(
      {"convolve", channels, channels, Convolve{std::make_shared<Signal>(noise(channels, rate, 0.005F, 1))}});
  return chain;
}

Report summary_of(const Timing& timing) {
  Report misses = Report::array();
  for (const auto& [block, microseconds] : timing.misses) misses.push_back({{"block", block}, {"us", microseconds}});
  // Evenly spaced on an axis of nines: 0, 90%, 99% and so on.
  Report curve = Report::array();
  for (int step = 0; std::pow(10, step / 10.0) <= static_cast<double>(timing.microseconds.size()); ++step)
    curve.push_back(timing.quantile(1 - std::pow(10, -step / 10.0)));
  return {{"blocks", timing.microseconds.size()}, {"p50_us", timing.quantile(0.5)},
          {"p99_us", timing.quantile(0.99)},      {"p999_us", timing.quantile(0.999)},
          {"max_us", timing.quantile(1)},         {"misses", misses},
          {"real_time", timing.is_real_time},     {"curve_us", curve}};
}

class Bench {
 public:
  explicit Bench(const Options& options) : options_{options} {}

  Report run() const {
    const Chain chain = chain_of(options_.channels);
    Report report{{"version", kReportVersion},     {"device", device_.info().name},
                  {"rate", options_.rate},         {"block", block_},
                  {"channels", options_.channels}, {"deadline_us", pacer_.period.count() * 1e6},
                  {"spins", options_.spins}};
    if (CpuChain::can_run(chain)) report["error_db"] = error_against_cpu(chain);
    report["graph"] = summary_of(time_engine(chain, true, options_.blocks));
    report["launches"] = summary_of(time_engine(chain, false, peer_blocks_));
    if (CpuChain::can_run(chain)) report["cpu"] = summary_of(time_cpu(chain));
    if (!options_.skips_search) report["most_channels"] = most_channels();
    return report;
  }

 private:
  Chain chain_of(int channels) const {
    const bool is_standard = options_.chain.empty() && options_.response.empty() && !options_.gain_db;
    return is_standard ? standard_chain(options_.rate, channels) : chain_for(options_, options_.rate, channels);
  }

  /// Compares with the CPU chain over the whole length of the impulse responses, unless that would take too long.
  double error_against_cpu(const Chain& chain) const {
    Engine engine{device_, chain, {.block = block_}};
    CpuChain peer{chain, block_};
    Signal out{chain.outputs(), static_cast<std::size_t>(block_)};
    double error = 0;
    double size = 0;
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds{1};
    for (unsigned block = 0; block < chain.tail() / block_ + 16 && std::chrono::steady_clock::now() < end; ++block) {
      Signal in = noise(chain.inputs, block_, 0.5F, block + 2);
      engine.process(in.pointers().data(), out.pointers().data(), block_);
      const Signal& expected = peer.process(in);
      for (std::size_t i = 0; i < out.samples.size(); ++i) {
        error += std::pow(out.samples[i] - expected.samples[i], 2);
        size += std::pow(expected.samples[i], 2);
      }
    }
    engine.tidy();
    const double decibels = std::max(10 * std::log10(error / (size + 1e-300)), -300.0);
    if (!(decibels < kMostError)) fail("the device's result differs from the CPU's by {:.1f} dB", decibels);
    return decibels;
  }

  Timing time_engine(const Chain& chain, bool use_graph, int blocks, std::size_t most_misses = -1) const {
    Engine engine{device_,
                  chain,
                  {.block = block_,
                   .patience = std::chrono::duration_cast<std::chrono::nanoseconds>(pacer_.period),
                   .use_graph = use_graph}};
    Signal in = noise(chain.inputs, block_, 0.5F, 2);
    Signal out{chain.outputs(), in.frames};
    const std::vector<float*> from = in.pointers();
    const std::vector<float*> to = out.pointers();
    const auto callback = [&] {
      const std::uint64_t misses = engine.misses();
      engine.process(from.data(), to.data(), in.frames);
      return engine.misses() == misses;
    };
    Timing timing = pacer_.time(blocks, callback, most_misses);
    engine.tidy();
    return timing;
  }

  Timing time_cpu(const Chain& chain) const {
    constexpr std::size_t kHopeless = 20;
    CpuChain peer{chain, block_};
    const Signal in = noise(chain.inputs, block_, 0.5F, 2);
    return pacer_.time(
        peer_blocks_, [&] { return peer.process(in), true; }, kHopeless);
  }

  /// Whether the chain keeps up with this many channels. False if it cannot be built with so many.
  bool holds(int channels) const try {
    const std::size_t allowed = peer_blocks_ / 1000;
    return time_engine(chain_of(channels), true, peer_blocks_, allowed).misses.size() <= allowed;
  } catch (const std::runtime_error&) {
    if (is_interrupted) throw;
    return false;
  }

  /// Searches for the most channels that keep up, to within an eighth.
  int most_channels() const {
    int good = 0;
    int bad = options_.channels;
    for (; bad <= kMostChannels && holds(bad); bad *= 2) good = bad;
    while (good < kMostChannels && bad - good > std::max(good / 8, 1)) {
      const int middle = std::min((good + bad) / 2, kMostChannels);
      (holds(middle) ? good : bad) = middle;
    }
    return good;
  }

  const Options& options_;
  reprise::Device device_ = open_device(options_);
  int block_ = options_.block.value_or(64);
  int peer_blocks_ = std::min(options_.peer_blocks, options_.blocks);
  Pacer pacer_{std::chrono::duration<double>{1.0 * block_ / options_.rate}, options_.spins};
};

void print(const Report& report) {
  const auto number = [](const Report& value) { return value.get<double>(); };
  fmt::print("{} channels in blocks of {} at {} Hz on {}; the deadline is {:.0f} us\n", number(report["channels"]),
             number(report["block"]), number(report["rate"]), report["device"].get<std::string>(),
             number(report["deadline_us"]));
  fmt::print("{:<16}{:>8}{:>10}{:>10}{:>10}{:>10}{:>8}\n", "us", "blocks", "p50", "p99", "p99.9", "maximum", "misses");
  for (const auto& [key, title] :
       {std::pair{"graph", "graph replay"}, {"launches", "plain launches"}, {"cpu", "one CPU thread"}}) {
    if (!report.contains(key)) continue;
    const Report& row = report[key];
    fmt::print("{:<16}{:>8}{:>10.1f}{:>10.1f}{:>10.1f}{:>10.1f}{:>8}\n", title, number(row["blocks"]),
               number(row["p50_us"]), number(row["p99_us"]), number(row["p999_us"]), number(row["max_us"]),
               row["misses"].size());
  }
  for (const Report& miss : report["graph"]["misses"])
    fmt::print("the graph missed block {}, after {:.0f} us\n", number(miss["block"]), number(miss["us"]));
  if (report.contains("error_db")) {
    fmt::print("the results differ from the CPU's by {:.0f} dB\n", number(report["error_db"]));
  } else {
    fmt::print("the CPU's chain runs no model, so it is left out\n");
  }
  if (report.contains("most_channels")) fmt::print("most channels that hold: {}\n", number(report["most_channels"]));
}

}  // namespace

void bench(const Options& options) {
  const Report report = Bench{options}.run();
  options.json ? fmt::print("{}\n", report.dump()) : print(report);
}

}  // namespace audio
