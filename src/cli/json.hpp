#pragma once

#include <filesystem>
#include <string>

#include "cli/compare.hpp"
#include "module/cache_upkeep.hpp"
#include "reprise/session.hpp"
#include "routing/route.hpp"

/// The JSON that the command reads and prints. docs/command-line.md describes it.
namespace reprise::cli {

struct BuiltPlan;
struct Measurements;

/// Reads `rtol` and `atol` from a case's data.json. One that is absent keeps its default.
Tolerance read_tolerance(const std::filesystem::path& path);

std::string survey_json(const DeviceSurvey& survey);
std::string route_json(const routing::Route& route);
std::string cache_json(const std::filesystem::path& folder, std::uint64_t limit, const disk_cache::Usage& kernels,
                       const disk_cache::Usage& tuning);
std::string bench_json(const Measurements& found);
std::string warm_up_json(const DeviceInfo& device, const WarmUpReport& report);
std::string inspection_json(const BuiltPlan& built);

}  // namespace reprise::cli
