#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/prepare.hpp"
#include "cli/text.hpp"
#include "cli/timing.hpp"

namespace reprise::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMinRuns = 5;

Latency measure_warm(const std::function<void()>& work, std::optional<int> runs) {
  measure(work, 1, 200ms);  // Lets the device's clocks rise.
  return runs ? measure(work, *runs, 0ms) : measure(work, kMinRuns, 1s);
}

void print_row(std::string_view kind, const Latency& latency) {
  fmt::print("{:<8} p50 {:.1f} us, p99 {:.1f} us ({} runs)\n", kind, latency.p50_us, latency.p99_us, latency.runs);
}

}  // namespace

void bench(const Options& options) {
  PreparedModel prepared = prepare_model(options);
  const Latency replay = measure_warm([&] { prepared.plan.replay(prepared.stream).wait(); }, options.runs);
  const Latency launch = measure_warm([&] { prepared.plan.launch(prepared.stream).wait(); }, options.runs);

  const DeviceInfo& device = prepared.model.device().info();
  if (options.json) return fmt::print("{}", bench_json(device, prepared.plan.kernel_count(), replay, launch));
  fmt::print("device:  {}\n", describe(device));
  fmt::print("kernels: {}\n", prepared.plan.kernel_count());
  print_row("replay:", replay);
  print_row("launch:", launch);
}

}  // namespace reprise::cli
