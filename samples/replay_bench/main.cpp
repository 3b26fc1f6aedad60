#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <random>
#include <stdexcept>
#include <string_view>

#include "samples/replay_bench/contest.hpp"

namespace reprise::embedded {
extern const std::string_view bench_kernels;
}

namespace reprise::bench {

Rig::Rig(const Device& on)
    : device{on},
      stream{on},
      module{Module::compile(on, embedded::bench_kernels)},
      add{module.function("add")},
      add_from{module.function("add_from")},
      twice{module.function("twice")} {}

Buffer<unsigned> Rig::zeros(std::size_t count) const {
  Buffer<unsigned> buffer{device, count};
  stream.upload(std::vector<std::byte>(buffer.size_bytes()), buffer);
  return buffer;
}

std::vector<unsigned> Rig::read(const Array<unsigned>& array) const {
  std::vector<unsigned> values(array.size());
  stream.download(array, std::as_writable_bytes(std::span{values}));
  return values;
}

void require(bool is_right, const char* what) {
  if (!is_right) throw std::runtime_error{fmt::format("wrong result: {}", what)};
}

namespace {

/// For each way of doing the work, its microseconds in each round.
using Times = std::map<std::string, std::vector<double>>;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double time_once(const Way& way, std::size_t round) {
  if (way.before) way.before();
  const auto start = std::chrono::steady_clock::now();
  way.run(round);
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  if (way.after) way.after();
  return taken.count();
}

double take_turn(const Way& way, std::size_t round, int burst) {
  if (burst > 1) time_once(way, round);
  std::vector<double> times(burst);
  for (double& time : times) time = time_once(way, round);
  return median(times);
}

/// One iteration is one round. The counters are the medians of all the ways.
void hold(benchmark::State& state, const Rig& rig, const Case& held, Times& all_times) {
  Contest contest = held.set_up(rig);
  std::mt19937 random{1};
  Times times;
  for (std::size_t round = 0; state.KeepRunning(); ++round) {
    std::ranges::shuffle(contest.ways, random);
    for (const Way& way : contest.ways) times[way.name].push_back(take_turn(way, round, held.burst));
    state.SetIterationTime(times.at(held.reported).back() * 1e-6);
  }
  if (contest.verify) contest.verify();
  for (const auto& [way, taken] : times) {
    state.counters[way + "_us"] = median(taken);
    all_times[way].insert(all_times[way].end(), taken.begin(), taken.end());
  }
}

/// The median of the rounds' ratios, and its 95% confidence interval from order statistics.
void print_ratio(const std::string& name, const Ratio& ratio, const Times& times) {
  const std::vector<double>& above = times.at(ratio.numerator);
  const std::vector<double>& below = times.at(ratio.denominator);
  std::vector<double> ratios(above.size());
  std::ranges::transform(above, below, ratios.begin(), std::divides{});
  std::ranges::sort(ratios);
  const auto count = static_cast<double>(ratios.size());
  const auto outside = static_cast<std::size_t>(std::max(0.0, count / 2 - 0.98 * std::sqrt(count) - 0.5));
  const double value = median(ratios);
  std::string verdict;
  if (ratio.at_most) verdict = fmt::format("  <= {:<5} {}", *ratio.at_most, value <= *ratio.at_most ? "met" : "missed");
  if (ratio.at_least) {
    verdict = fmt::format("  >= {:<5} {}", *ratio.at_least, value >= *ratio.at_least ? "met" : "missed");
  }
  fmt::print(stderr, "{:<29} {:<40} {:>10.2f} {:>10.2f} {:>7.3f} {:>7.3f} {:>7.3f}{}\n", name, ratio.label,
             median(above), median(below), value, ratios[outside], ratios[ratios.size() - 1 - outside], verdict);
}

void print_help() {
  fmt::print(
      "Times Reprise beside plain launches and hand-written driver calls.\n"
      "A table of ratios and targets follows on stderr. The exit status is 1 if a result was wrong.\n"
      "  --device NAME   hip, hip:N, cuda, cuda:N, cpu or cpu:CHIP; by default REPRISE_DEVICE, or the best\n"
      "  --graph FOLDER  time only the graph that export_repro wrote there: its replay beside its plain launches\n"
      "  --smoke         small sizes and two rounds: shows that it works, and measures nothing\n\n");
  benchmark::PrintDefaultHelp();
}

struct Options {
  bool is_smoke = false;
  std::string device;
  std::string graph;
};

/// Reads what Google Benchmark has left. After a mistake it prints that, and returns nothing.
std::optional<Options> read_options(int argc, char** argv) {
  Options options;
  for (int at = 1; at < argc; ++at) {
    const std::string_view word = argv[at];
    const std::string_view name = word.substr(0, word.find('='));
    std::string* value = name == "--device" ? &options.device : name == "--graph" ? &options.graph : nullptr;
    if (value != nullptr) *value = name != word ? word.substr(name.size() + 1) : ++at < argc ? argv[at] : "";
    options.is_smoke = options.is_smoke || word == "--smoke";
    if (word == "--smoke" || (value != nullptr && !value->empty())) continue;
    fmt::print(stderr, "'{}' {}; see --help\n", word, value != nullptr ? "needs a value" : "is not an option");
    return std::nullopt;
  }
  return options;
}

std::vector<Case> cases_for(const Options& options) {
  if (!options.graph.empty()) return {exported_case(options.graph)};
  std::vector<Case> cases = transfer_cases(options.is_smoke);
  std::ranges::move(graph_cases(options.is_smoke), std::back_inserter(cases));
  return cases;
}

int run(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, print_help);
  const std::optional<Options> options = read_options(argc, argv);
  if (!options) return 2;

  const std::vector<Case> cases = cases_for(*options);
  const Rig rig{options->device.empty() ? Device::best() : Device::open(options->device)};
  const DeviceInfo& info = rig.device.info();
  const std::string hardware = fmt::format("{} ({}, {})", info.spec, info.name, info.driver_version);
  benchmark::AddCustomContext("device", hardware);

  std::map<std::string, Times> times;
  bool has_failed = false;
  for (const Case& held : cases) {
    const auto body = [&](benchmark::State& state) {
      try {
        hold(state, rig, held, times[held.name]);
      } catch (const std::exception& error) {
        has_failed = true;
        state.SkipWithError(error.what());
      }
    };
    benchmark::RegisterBenchmark(held.name.c_str(), body)
        ->Iterations(options->is_smoke ? 2 : held.rounds)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();

  std::fflush(stdout);
  fmt::print(stderr, "\nRatios on {}. The targets are for a GPU.\n", hardware);
  fmt::print(stderr, "{:<29} {:<40} {:>10} {:>10} {:>7} {:>15}  target\n", "case", "A / B", "A, us", "B, us", "ratio",
             "95% interval");
  for (const Case& held : cases) {
    if (times[held.name].empty()) continue;
    for (const Ratio& ratio : held.ratios) print_ratio(held.name, ratio, times[held.name]);
  }
  return has_failed ? 1 : 0;
}

}  // namespace
}  // namespace reprise::bench

int main(int argc, char** argv) try { return reprise::bench::run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
