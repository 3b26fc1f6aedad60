#include "cli/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/flat_plan.hpp"
#include "cli/measurements.hpp"
#include "core/error.hpp"
#include "core/file.hpp"

namespace reprise::cli {
namespace {

using Json = nlohmann::ordered_json;
using compiler::Buffer;

constexpr int kReportVersion = 1;
constexpr int kPlanVersion = 1;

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

Json tensor_entry(const std::vector<onnx::ValueInfo>& declared, const FlatPlan::End& end) {
  return {{"name", declared[end.slot.place].name},
          {"type", name_of(end.slot.type)},
          {"shape", end.slot.shape},
          {"buffer", end.buffer}};
}

Json buffer_entry(const Buffer& buffer) {
  if (buffer.kind == Buffer::Kind::arena || buffer.kind == Buffer::Kind::constant) {
    const char* kind = buffer.kind == Buffer::Kind::arena ? "arena" : "constant";
    return {{"kind", kind}, {"bytes", buffer.bytes}, {"offset", buffer.offset}};
  }
  if (buffer.kind == Buffer::Kind::status) return {{"kind", "status"}, {"bytes", buffer.bytes}};
  return {{"kind", buffer.kind == Buffer::Kind::input ? "input" : "output"}, {"bytes", buffer.bytes}};
}

Json launch_entry(const Compilation& compilation, const FlatPlan::Launch& flat, const PlanFiles& files) {
  const compiler::Launch& launch = flat.part->schedule.launches[flat.index];
  const compiler::KernelCall& call = flat.part->linked.calls[flat.index];
  Json arguments = Json::array();
  for (const std::size_t buffer : flat.buffers) arguments.push_back({{"type", "buffer"}, {"value", buffer}});
  for (const compiler::IntegerArgument& integer : call.integers) {
    arguments.push_back({{"type", integer.bytes == 4 ? "int32" : "int64"}, {"value", integer.value}});
  }
  return {{"module", files.module_of.at(call.function)},
          {"kernel", call.function},
          {"grid", {launch.blocks, 1, 1}},
          {"block", {launch.kernel.threads, 1, 1}},
          {"shared_bytes", launch.kernel.shared_bytes},
          {"cluster", launch.kernel.cluster},
          {"arguments", arguments},
          {"nodes", compilation.names_of(launch.origins)}};
}

}  // namespace

Tolerance read_tolerance(const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  nlohmann::json settings;  // The ordered kind copies values as it grows, which a deep one would not survive.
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
  if (found.profile) json["profile"] = profile_entry(*found.profile);
  if (found.tuning) json["tuning"] = tuning_entry(*found.tuning);
  return text_of(json);
}

std::string inspection_json(const Compilation& compilation) {
  Json launches = Json::array();
  for (const Part& part : compilation.parts) {
    for (const compiler::Launch& launch : part.schedule.launches) {
      launches.push_back({{"kind", launch.kernel.kind},
                          {"matrix_unit", launch.uses_matrix_unit},
                          {"blocks", launch.blocks},
                          {"threads", launch.kernel.threads},
                          {"shared_bytes", launch.kernel.shared_bytes},
                          {"cluster", launch.kernel.cluster},
                          {"choices", choices_entry(launch.work.choices)},
                          {"segment", part.segment},
                          {"turns", part.turns},
                          {"nodes", compilation.names_of(launch.origins)}});
    }
  }
  Json choices = Json::array();
  for (const compiler::Question& question : compilation.choices.asked) {
    choices.push_back(
        {{"subject", question.subject}, {"option", compilation.answer_to(question)}, {"options", question.options}});
  }
  Json cuts = Json::array();
  for (const ops::Segment& segment : compilation.segments) {
    if (segment.is_last()) continue;
    cuts.push_back({{"node", compilation.node_names.at(segment.origin)},
                    {"reason", compilation.reason_for(segment)},
                    {"reads_back", segment.read_back().has_value()}});
  }
  return text_of({{"version", kReportVersion},
                  {"target", compilation.target.name},
                  {"kernels", launches.size()},
                  {"segments", compilation.segments.size()},
                  {"cuts", cuts},
                  {"arena_bytes", compilation.arena_bytes()},
                  {"choices", choices},
                  {"launches", launches}});
}

std::string plan_json(const Compilation& compilation, const FlatPlan& flat, const PlanFiles& files) {
  const onnx::Graph& graph = compilation.model.graph;
  Json plan{{"format", "reprise-plan"},       {"version", kPlanVersion},      {"target", compilation.target.name},
            {"modules", files.modules},       {"constants", files.constants}, {"alignment", flat.alignment},
            {"arena_bytes", flat.arena_bytes}};
  for (const char* list : {"inputs", "outputs", "buffers", "launches", "faults"}) plan[list] = Json::array();
  for (const FlatPlan::End& input : flat.inputs) plan["inputs"].push_back(tensor_entry(graph.inputs, input));
  for (const FlatPlan::End& output : flat.outputs) plan["outputs"].push_back(tensor_entry(graph.outputs, output));
  for (const Buffer& buffer : flat.buffers) plan["buffers"].push_back(buffer_entry(buffer));
  for (const FlatPlan::Launch& launch : flat.launches)
    plan["launches"].push_back(launch_entry(compilation, launch, files));
  if (std::ranges::count(flat.buffers, Buffer::Kind::status, &Buffer::kind) != 0) {
    for (const std::string& name : compilation.node_names) plan["faults"].push_back(Json::array({name}));
  }
  return text_of(plan);
}

}  // namespace reprise::cli
