#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/measurements.hpp"
#include "cli/prepare.hpp"
#include "cli/text.hpp"
#include "runtime/profile.hpp"

namespace reprise::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMinRuns = 5;

Latency measure_warm(const std::function<void()>& work, std::optional<int> runs) {
  measure(work, 1, runs ? 30ms : 200ms);  // Lets the device's clocks rise.
  return runs ? measure(work, *runs, 0ms) : measure(work, kMinRuns, 1s);
}

void print_row(std::string_view kind, const Latency& latency) {
  fmt::print("{:<8} p50 {:.1f} us, p99 {:.1f} us ({} runs)\n", kind, latency.p50_us, latency.p99_us, latency.runs);
}

void print_text(const Measurements& found) {
  fmt::print("device:  {}\n", describe(found.device));
  fmt::print("kernels: {}\n", found.kernels);
  print_row("replay:", found.replay);
  print_row("launch:", found.launch);
  if (found.device_us && found.device_without_copies_us) {
    fmt::print("busy:    {:.1f} us on the device, {:.1f} us without host copies\n", *found.device_us,
               *found.device_without_copies_us);
  }
  fmt::print("first:   {:.0f} ms to the first result\n", found.first_result_ms);
  const runtime::Footprint& memory = found.memory;
  fmt::print("memory:  {:.2f} MiB: weights {:.2f}, arena {:.2f} ({:.2f} live at most), other {:.2f}\n",
             mebibytes(memory.total()), mebibytes(memory.weights), mebibytes(memory.arena), mebibytes(memory.live),
             mebibytes(memory.other));
  if (found.profile) print_profile(*found.profile);
}

}  // namespace

void bench(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  PreparedModel prepared = prepare_model(options);
  const auto replay = [&] { prepared.plan.replay(prepared.stream).wait(); };
  replay();
  const std::chrono::duration<double, std::milli> first = std::chrono::steady_clock::now() - start;

  const runtime::Executor& executor = runtime::executor_of(prepared.plan);
  Measurements found{.device = prepared.model.device().info(),
                     .kernels = prepared.plan.kernel_count(),
                     .first_result_ms = first.count(),
                     .memory = executor.footprint(),
                     .tuning = prepared.tuning};
  found.replay = measure_warm(replay, options.runs);
  found.launch = measure_warm([&] { prepared.plan.launch(prepared.stream).wait(); }, options.runs);
  if (options.profile) found.profile = profile_of(prepared.plan);
  if (!executor.has_cuts()) {
    found.device_us = runtime::device_time(executor, true, 20ms);
    found.device_without_copies_us = runtime::device_time(executor, false, 20ms);
  }
  options.json ? fmt::print("{}", bench_json(found)) : print_text(found);
}

}  // namespace reprise::cli
