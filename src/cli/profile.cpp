#include "runtime/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/measurements.hpp"
#include "cli/text.hpp"
#include "core/element_type.hpp"
#include "core/file.hpp"
#include "runtime/prepared_plan.hpp"

namespace reprise::cli {
namespace {

using namespace std::chrono_literals;

/// The vendors' dense peaks for a family's largest part, in operations a microsecond for each compute unit.
struct Peak {
  std::string_view architecture;  ///< A prefix; the first that fits counts.
  double half;
  double tf32;
  double single;
};
constexpr std::array kPeaks{Peak{"sm_90", 7.5e6, 3.7e6, 5.1e5},  Peak{"sm_89", 2.6e6, 1.3e6, 6.5e5},
                            Peak{"sm_80", 2.9e6, 1.4e6, 1.8e5},  Peak{"sm_8", 1.8e6, 9.0e5, 4.6e5},
                            Peak{"gfx942", 4.3e6, 2.2e6, 5.4e5}, Peak{"gfx90a", 1.7e6, 4.4e5, 4.4e5},
                            Peak{"gfx11", 2.6e6, 1.3e6, 1.3e6},  Peak{"gfx12", 6.1e6, 1.5e6, 1.5e6}};

std::optional<double> operations_floor(const DeviceInfo& device, const compiler::Launch& launch, bool allows_tf32) {
  const auto* peak = std::ranges::find_if(
      kPeaks, [&](const Peak& each) { return device.architecture.starts_with(each.architecture); });
  if (peak == kPeaks.end() || device.provider == Provider::cpu) return std::nullopt;
  const double on_unit = is_half(launch.work.product_type) ? peak->half : allows_tf32 ? peak->tf32 : peak->single;
  return launch.work.operations / ((launch.uses_matrix_unit ? on_unit : peak->single) * device.compute_units);
}

std::string summary_of(const Profile::Step& step) {
  std::vector<std::string> parts;
  if (step.repeats > 1) parts.push_back(fmt::format("{} times", step.repeats));
  if (!step.nodes.empty())
    parts.push_back(step.nodes[0] + (step.nodes.size() > 1 ? fmt::format(" +{}", step.nodes.size() - 1) : ""));
  for (const auto& [subject, option] : step.work.choices) parts.push_back(fmt::format("{}={}", subject, option));
  return printable(join(parts, "; "));
}

}  // namespace

Profile profile_of(const Plan& plan) {
  runtime::Executor& executor = runtime::prepared_plan_of(plan).executor();
  const Device& device = executor.model().device();
  const std::vector<runtime::ProfileStep> timed = runtime::profile(executor, 600ms);
  Profile profile{runtime::copy_bandwidth(device)};
  for (const auto& [launch, kind, geometry, bytes, segment, repeats, microseconds] : timed) {
    Profile::Step step{.kind = kind,
                       .geometry = geometry,
                       .work = {.bytes = bytes},
                       .segment = segment,
                       .repeats = repeats,
                       .microseconds = microseconds};
    step.bytes_floor = static_cast<double>(bytes) / profile.bytes_per_microsecond;
    if (launch) {
      step.kind = launch->kernel.kind;
      step.nodes = executor.plan().names_of(launch->origins);
      step.work = launch->work;
      step.operations_floor = operations_floor(device.info(), *launch, executor.model().builder.target().allows_tf32);
    }
    profile.steps.push_back(std::move(step));
  }
  return profile;
}

void write_trace(const Profile& profile, const std::filesystem::path& path) {
  std::vector<NodeTiming> timings;
  std::chrono::nanoseconds now{};
  for (const Profile::Step& step : profile.steps) {
    std::string name = step.kind;
    if (step.repeats > 1) name += fmt::format(", {} times", step.repeats);
    if (!step.nodes.empty()) name += ": " + join(step.nodes, ", ");
    const std::chrono::duration<double, std::micro> time{std::max(step.microseconds, 0.0) *
                                                         static_cast<double>(step.repeats)};
    timings.push_back({Node{timings.size()}, std::move(name), now, std::chrono::round<std::chrono::nanoseconds>(time)});
    now += timings.back().duration;
  }
  const std::string text = chrome_trace(timings);
  write_file(path, std::as_bytes(std::span{text}));
}

void print_profile(const Profile& profile) {
  constexpr std::string_view kRow = "{:>4} {:<14} {:>12} {:>8.2f} {:>8.2f} {:>8}  {}\n";
  fmt::print("\n{:>4} {:<14} {:>12} {:>8} {:>8} {:>8}  nodes and options\n", "step", "kind", "launch", "us", "bytes us",
             "ops us");
  double total = 0;
  double floor = 0;
  for (std::size_t i = 0; i < profile.steps.size(); ++i) {
    const Profile::Step& step = profile.steps[i];
    if (i > 0 && step.segment != profile.steps[i - 1].segment) fmt::print("{:>4} cut\n", "");
    fmt::print(kRow, i, step.kind, fmt::format("{}x{}", step.geometry.grid.x, step.geometry.block.x), step.microseconds,
               step.bytes_floor, step.operations_floor ? fmt::format("{:.2f}", *step.operations_floor) : "-",
               summary_of(step));
    const auto repeats = static_cast<double>(step.repeats);
    total += repeats * step.microseconds;
    floor += repeats * std::max(step.bytes_floor, step.operations_floor.value_or(0));
  }
  fmt::print("total:   {:.1f} us, against floors of {:.1f} us; a large copy moves {:.0f} GB/s\n", total, floor,
             profile.bytes_per_microsecond / 1e3);
}

}  // namespace reprise::cli
