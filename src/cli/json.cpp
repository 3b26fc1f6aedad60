#include "cli/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/build_plan.hpp"
#include "cli/measurements.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "plan/guard_summary.hpp"

namespace reprise::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

/// In ASCII, which no terminal acts on. Bytes of a name that are not UTF-8 become U+FFFD.
std::string text_of(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

Json device_entry(const DeviceInfo& device) {
  return {{"spec", device.spec},
          {"name", device.name},
          {"provider", name_of(device.provider)},
          {"architecture", device.architecture},
          {"driver_version", device.driver_version},
          {"wave_size", device.wave_size},
          {"compute_units", device.compute_units},
          {"memory_bytes", device.total_memory}};
}

Json latency_entry(const Latency& latency) {
  return {{"runs", latency.runs}, {"p50_us", latency.p50_us}, {"p99_us", latency.p99_us}};
}

Json number_or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

Json choices_entry(const compiler::Answers& choices) {
  Json list = Json::array();
  for (const auto& [subject, option] : choices) list.push_back({{"subject", subject}, {"option", option}});
  return list;
}

Json profile_entry(const Profile& profile) {
  Json steps = Json::array();
  for (const Profile::Step& step : profile.steps) {
    steps.push_back({{"kind", step.kind},
                     {"nodes", step.nodes},
                     {"blocks", step.geometry.grid.x},
                     {"threads", step.geometry.block.x},
                     {"choices", choices_entry(step.work.choices)},
                     {"segment", step.segment},
                     {"repeats", step.repeats},
                     {"us", step.microseconds},
                     {"bytes", step.work.bytes},
                     {"operations", step.work.operations},
                     {"bytes_floor_us", step.bytes_floor},
                     {"operations_floor_us", number_or_null(step.operations_floor)}});
  }
  return {{"bytes_per_us", profile.bytes_per_microsecond}, {"steps", steps}};
}

Json tuning_entry(const TuneReport& report) {
  Json trials = Json::array();
  for (const auto& [subject, option, microseconds, is_kept] : report.trials)
    trials.push_back(
        {{"subject", subject}, {"option", option}, {"us", number_or_null(microseconds)}, {"kept", is_kept}});
  return {{"before_us", report.microseconds_before},
          {"after_us", report.microseconds_after},
          {"seconds", report.duration.count()},
          {"complete", report.is_complete},
          {"file", report.file.string()},
          {"trials", trials}};
}

Json guards_entry(const plan::Plan& plan) {
  Json list = Json::array();
  for (const auto& [id, segment] : plan.segments) {
    const plan::GuardSummary guards{segment.lowered.assumptions};
    Json symbols = Json::array();
    for (const auto& [name, bucket] : guards.symbols)
      symbols.push_back({{"name", name}, {"least", bucket.least}, {"most", bucket.most}});
    list.push_back({{"segment", id}, {"symbols", symbols}, {"conditions", guards.conditions}});
  }
  return list;
}

Json plan_entry(const BuiltPlan& built, const plan::Plan& plan) {
  Json launches = Json::array();
  for (const plan::ProgramStep& step : plan::program_steps(plan)) {
    for (const compiler::Launch& launch : step.program.schedule.launches) {
      launches.push_back({{"kind", launch.kernel.kind},
                          {"matrix_unit", launch.uses_matrix_unit},
                          {"blocks", launch.blocks.most()},
                          {"threads", launch.kernel.threads},
                          {"shared_bytes", launch.kernel.shared_bytes},
                          {"cluster", launch.kernel.cluster},
                          {"choices", choices_entry(launch.work.choices)},
                          {"segment", step.segment},
                          {"turns", step.repeats},
                          {"nodes", plan.names_of(launch.origins)}});
    }
  }
  Json choices = Json::array();
  for (const compiler::Question& question : plan.questions()) {
    choices.push_back(
        {{"subject", question.subject}, {"option", built.answer_to(question)}, {"options", question.options}});
  }
  Json cuts = Json::array();
  Json conditionals = Json::array();
  for (const auto& [id, segment] : plan.segments) {
    for (const std::string& node : conditionals_of(plan, segment)) conditionals.push_back(node);
    if (segment.is_last()) continue;
    cuts.push_back({{"node", plan.node_name(segment.lowered.origin)},
                    {"reason", plan.reason_for_cut(segment, built.model.graph)},
                    {"reads_back", segment.lowered.read_back().has_value()}});
  }
  return {{"kernels", launches.size()},   {"segments", plan.segments.size()},
          {"guards", guards_entry(plan)}, {"cuts", cuts},
          {"conditionals", conditionals}, {"arena_bytes", plan.arena_bytes()},
          {"choices", choices},           {"launches", launches}};
}

}  // namespace

Tolerance read_tolerance(const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  nlohmann::json settings;  // ordered_json copies values as it grows, which overflows the stack if they nest deeply.
  try {
    settings =
        nlohmann::json::parse(std::string_view{reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()});
  } catch (const Json::exception& error) {
    fail(ErrorCode::invalid_argument, "'{}' is not JSON in UTF-8: {}", path.string(), error.what());
  }
  if (!settings.is_object()) fail(ErrorCode::invalid_argument, "'{}' must hold a JSON object", path.string());
  const auto number = [&](const char* key, double fallback) {
    const auto found = settings.find(key);
    if (found == settings.end()) return fallback;
    if (!found->is_number() || found->get<double>() < 0) {
      fail(ErrorCode::invalid_argument, "'{}': {} must be a number, 0 or more", path.string(), key);
    }
    return found->get<double>();
  };
  return {number("rtol", Tolerance{}.relative), number("atol", Tolerance{}.absolute)};
}

std::string survey_json(const DeviceSurvey& survey) {
  Json devices = Json::array();
  for (const DeviceInfo& device : survey.devices) devices.push_back(device_entry(device));
  Json unavailable = Json::array();
  for (const auto& [provider, reason] : survey.unavailable) {
    unavailable.push_back({{"provider", name_of(provider)}, {"reason", reason}});
  }
  return text_of({{"version", kReportVersion}, {"devices", devices}, {"unavailable", unavailable}});
}

std::string route_json(const routing::Route& route) {
  return text_of({{"version", kReportVersion},
                  {"reprise", name_of(route.profile)},
                  {"next", route.next},
                  {"reason", route.reason}});
}

std::string cache_json(const std::filesystem::path& folder, std::uint64_t limit, const disk_cache::Usage& kernels,
                       const disk_cache::Usage& tuning) {
  return text_of({{"version", kReportVersion},
                  {"folder", folder.string()},
                  {"kernels", {{"files", kernels.files}, {"bytes", kernels.bytes}, {"limit_bytes", limit}}},
                  {"tuning", {{"files", tuning.files}, {"bytes", tuning.bytes}}}});
}

std::string bench_json(const Measurements& found) {
  Json json{{"version", kReportVersion},
            {"device", device_entry(found.device)},
            {"kernels", found.kernels},
            {"replay", latency_entry(found.replay)},
            {"launch", latency_entry(found.launch)},
            {"device_us", number_or_null(found.device_us)},
            {"device_without_copies_us", number_or_null(found.device_without_copies_us)},
            {"first_result_ms", found.first_result_ms},
            {"memory",
             {{"weights_bytes", found.memory.weights},
              {"arena_bytes", found.memory.arena},
              {"other_bytes", found.memory.other},
              {"total_bytes", found.memory.total()},
              {"live_bytes", found.memory.live}}}};
  if (const std::optional<RangeLatency>& range = found.range) {
    json["range"] = {{"plans", range->plans},
                     {"new_shape", latency_entry(range->new_shape)},
                     {"same_shape", latency_entry(range->same_shape)}};
  }
  if (found.profile) json["profile"] = profile_entry(*found.profile);
  if (found.tuning) json["tuning"] = tuning_entry(*found.tuning);
  return text_of(json);
}

std::string warm_up_json(const DeviceInfo& device, const WarmUpReport& report) {
  return text_of({{"version", kReportVersion},
                  {"device", device_entry(device)},
                  {"plans", report.plans},
                  {"kernels", report.compiled_kernels},
                  {"seconds", report.duration.count()}});
}

std::string inspection_json(const BuiltPlan& built) {
  Json json{{"version", kReportVersion}, {"target", built.target}};
  if (!built.is_range) json.update(plan_entry(built, built.plans[0]));
  for (std::size_t i = 0; built.is_range && i < built.plans.size(); ++i)
    json["plans"].push_back(plan_entry(built, built.plans[i]));
  return text_of(json);
}

}  // namespace reprise::cli
