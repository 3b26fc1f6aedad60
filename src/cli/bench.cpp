#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/json.hpp"
#include "cli/measurements.hpp"
#include "cli/prepare.hpp"
#include "cli/text.hpp"
#include "core/error.hpp"
#include "runtime/prepared_plan.hpp"
#include "runtime/profile.hpp"

namespace reprise::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMinRuns = 5;

Latency measure_warm(const std::function<void()>& work, std::optional<int> runs) {
  measure(work, 1, runs ? 30ms : 200ms);  // Lets the device's clocks rise.
  return runs ? measure(work, *runs, 0ms) : measure(work, kMinRuns, 1s);
}

/// Leaves the plan with one of them.
std::vector<Shapes> random_shapes(runtime::PreparedPlan& plan, std::uint32_t seed) {
  constexpr std::size_t kWanted = 256;
  constexpr int kMostTries = 1 << 20;
  const runtime::ShapeSpace& space = *plan.space();
  std::mt19937_64 generator{seed};
  std::vector<Shapes> found;
  runtime::ShapeSpace::Point point(space.variables.size());
  for (int tries = 0; tries < kMostTries && found.size() < kWanted; ++tries) {
    std::ranges::transform(space.variables, point.begin(), [&](const runtime::ShapeSpace::Variable& variable) {
      const auto [least, most] = variable.range;
      return least + static_cast<std::int64_t>(generator() >> 1U) % (most - least + 1);
    });
    if (!space.apply_ties(point) || !plan.try_resize(point)) continue;
    Shapes& shapes = found.emplace_back();
    for (std::size_t place = 0; place < space.input_count(); ++place)
      shapes[space.input(place).name] = space.shape_at(place, point);
  }
  if (found.empty()) fail(ErrorCode::invalid_argument, "the model takes too few of the range's shapes to draw any");
  return found;
}

RangeLatency measure_range(PreparedModel& prepared, const Options& options) {
  runtime::PreparedPlan& plan = runtime::prepared_plan_of(prepared.plan);
  const std::vector<Shapes> shapes = random_shapes(plan, options.seed);
  const auto replay = [&] { prepared.plan.replay(prepared.stream).wait(); };
  std::vector<double> new_shape;
  std::vector<double> same_shape;
  const auto both = [&] {
    const auto resize_and_replay = [&] {
      prepared.plan.resize(shapes[new_shape.size() % shapes.size()]);
      replay();
    };
    new_shape.push_back(measure(resize_and_replay, 1, 0ms).p50_us);
    same_shape.push_back(measure(replay, 1, 0ms).p50_us);
  };
  options.runs ? measure(both, *options.runs, 0ms) : measure(both, kMinRuns, 2s);
  return {plan.executor_count(), latency_of(new_shape), latency_of(same_shape)};
}

void print_row(std::string_view kind, const Latency& latency) {
  fmt::print("{:<8} p50 {:.1f} us, p99 {:.1f} us ({} runs)\n", kind, latency.p50_us, latency.p99_us, latency.runs);
}

void print_text(const Measurements& found) {
  fmt::print("device:  {}\n", describe(found.device));
  fmt::print("kernels: {}\n", found.kernels);
  print_row("replay:", found.replay);
  print_row("launch:", found.launch);
  if (found.range) {
    fmt::print("plans:   {}, timed at random shapes:\n", found.range->plans);
    print_row("new:", found.range->new_shape);
    print_row("again:", found.range->same_shape);
  }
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
  const bool traces = !options.trace_file.empty();
  if ((options.profile || traces) && has_ranges(options))
    fail(ErrorCode::invalid_argument, "--{} is for one shape, so --shape cannot be a range",
         traces ? "trace" : "profile");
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
  if (traces) write_trace(found.profile ? *found.profile : profile_of(prepared.plan), options.trace_file);
  if (has_ranges(options)) {
    found.range = measure_range(prepared, options);
  } else if (!executor.has_cuts()) {
    found.device_us = runtime::device_time(executor, true, 20ms);
    found.device_without_copies_us = runtime::device_time(executor, false, 20ms);
  }
  options.json ? fmt::print("{}", bench_json(found)) : print_text(found);
}

}  // namespace reprise::cli
