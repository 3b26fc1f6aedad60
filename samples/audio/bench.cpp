#include <algorithm>
#include <cmath>
#include <numeric>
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
  std::mt19937 generator{seed};
  std::uniform_real_distribution<float> uniform{-size, size};
  std::ranges::generate(signal.samples, [&] { return uniform(generator); });
  return signal;
}

/// The default chain: eight biquads, and an impulse response of one second for each channel. A channel's number picks
/// its response.
Chain standard_chain(int rate, const std::vector<int>& numbers) {
  const auto channels = static_cast<int>(numbers.size());
  Json sections = Json::array();
  for (int band = 0; band < 8; ++band)
    sections.push_back(
        {{"type", "peak"}, {"hz", rate * 0.00125 * (1 << band)}, {"q", 1.4}, {"db", band % 2 == 0 ? 3 : -3}});
  Chain chain{rate, channels};
  chain.add({Json{{"type", "filter"}, {"sections", sections}}, "the benchmark"});
  auto response = std::make_shared<Signal>(channels, rate);
  for (int channel = 0; channel < channels; ++channel)
    std::ranges::copy(noise(1, rate, 0.005F, numbers[channel] + 1).samples, response->channel(channel));
  chain.stages.push_back({"convolve", channels, channels, Convolve{response}});
  return chain;
}

std::vector<int> all_of(int channels) {
  std::vector<int> numbers(channels);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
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
                  {"spins", options_.spins},       {"zero_copy", options_.skips_copies}};
    if (const std::optional<double> error = error_against_cpu(chain)) report["error_db"] = *error;
    report["graph"] = summary_of(time_engine(chain, true, options_.blocks));
    report["launches"] = summary_of(time_engine(chain, false, peer_blocks_));
    if (CpuChain::can_run(chain)) report["cpu"] = summary_of(time_cpu(chain));
    if (!options_.skips_search) report["most_channels"] = most_channels();
    return report;
  }

 private:
  bool is_standard() const {
    const ChainFiles& files = options_.files;
    return files.chain.empty() && files.model.empty() && files.response.empty() && !options_.gain_db &&
           !options_.input_gain_db;
  }

  Chain chain_of(int channels) const {
    return is_standard() ? standard_chain(options_.rate, all_of(channels))
                         : chain_for(options_, options_.rate, channels);
  }

  using Peer = std::function<void(Signal& in, Signal& out)>;

  /// What CpuChain cannot run is compared with the engine on the cpu device. None on that device itself, or if this
  /// machine has no compiler for it.
  Peer peer_for(const Chain& chain) const {
    if (CpuChain::can_run(chain))
      return [peer = std::make_shared<CpuChain>(chain, block_)](Signal& in, Signal& out) { out = peer->process(in); };
    if (device_.info().spec == "cpu") return {};
    try {
      return [peer = std::make_shared<Engine>(reprise::Device::open("cpu"), chain, EngineOptions{.block = block_})](
                 Signal& in, Signal& out) { peer->process(in.pointers().data(), out.pointers().data(), in.frames); };
    } catch (const reprise::Error& error) {
      if (error.code() != reprise::ErrorCode::no_device) throw;
      return {};
    }
  }

  /// Compares with the CPU over the whole length of the impulse responses and then some, unless that would take too
  /// long. Where the channels are independent, the CPU runs three of them.
  std::optional<double> error_against_cpu(const Chain& chain) const {
    const bool is_sampled =
        chain.inputs > 3 &&
        (is_standard() || (chain.stages.size() == 1 && std::holds_alternative<Capture>(chain.stages[0].what)));
    const std::vector<int> inputs =
        is_sampled ? std::vector{0, chain.inputs / 3, chain.inputs - 1} : all_of(chain.inputs);
    const std::vector<int> outputs = is_sampled ? inputs : all_of(chain.outputs());
    const Peer peer = peer_for(!is_sampled     ? chain
                               : is_standard() ? standard_chain(options_.rate, inputs)
                                               : chain_of(3));
    if (!peer) return std::nullopt;
    Engine engine{device_, chain, {.block = block_}};
    Signal out{chain.outputs(), static_cast<std::size_t>(block_)};
    Signal picked{static_cast<int>(inputs.size()), out.frames};
    Signal expected{static_cast<int>(outputs.size()), out.frames};
    double error = 0;
    double size = 0;
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds{is_sampled ? 10 : 1};
    for (unsigned block = 0; block < (chain.tail() + 8192) / block_ && std::chrono::steady_clock::now() < end;
         ++block) {
      Signal in = noise(chain.inputs, block_, 0.5F, block + 2);
      engine.process(in.pointers().data(), out.pointers().data(), block_);
      for (int i = 0; i < picked.channels; ++i) std::copy_n(in.channel(inputs[i]), block_, picked.channel(i));
      peer(picked, expected);
      for (std::size_t i = 0; i < expected.samples.size(); ++i) {
        error += std::pow(out.channel(outputs[i / block_])[i % block_] - expected.samples[i], 2);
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
    std::ranges::copy(in.samples, engine.input().begin());
    const auto callback = [&] {
      if (options_.skips_copies) return !engine.process_block().empty();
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
  if (report.contains("error_db"))
    fmt::print("the results differ from the CPU's by {:.0f} dB\n", number(report["error_db"]));
  if (!report.contains("cpu")) fmt::print("the CPU's chain runs no model and does not resample, so it is left out\n");
  if (report.contains("most_channels")) fmt::print("most channels that hold: {}\n", number(report["most_channels"]));
}

}  // namespace

void bench(const Options& options) {
  const Report report = Bench{options}.run();
  options.json ? fmt::print("{}\n", report.dump()) : print(report);
}

}  // namespace audio
