#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "cli/compare.hpp"
#include "module/cache_upkeep.hpp"
#include "reprise/device.hpp"
#include "routing/route.hpp"

/// Every JSON format that the command reads or writes. docs/command-line.md and docs/plan-format.md describe them.
namespace reprise::cli {

struct Compilation;
struct FlatPlan;
struct Measurements;

/// Reads `rtol` and `atol` from a case's data.json. One that is absent keeps its default.
Tolerance read_tolerance(const std::filesystem::path& path);

std::string survey_json(const DeviceSurvey& survey);
std::string route_json(const routing::Route& route);
std::string cache_json(const std::filesystem::path& folder, std::uint64_t limit, const disk_cache::Usage& kernels,
                       const disk_cache::Usage& tuning);
std::string bench_json(const Measurements& found);
std::string inspection_json(const Compilation& compilation);

/// What lies beside a plan.json.
struct PlanFiles {
  std::vector<std::string> modules;  ///< One for each unit.
  std::string constants;
  std::map<std::string, std::size_t> module_of;  ///< By function.
};
std::string plan_json(const Compilation& compilation, const FlatPlan& flat, const PlanFiles& files);

}  // namespace reprise::cli
