#include "routing/route.hpp"

#include <regex>

#include "core/amd_names.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace reprise::routing {
namespace {

/// The first match wins. No row depends on the kind of model, because that can send a working model to a provider on
/// which it fails.
std::vector<Row> built_in_rows() {
  return {
      {.model_fw = "webnn", .next = kDirectml, .reason = "WebNN callers get DirectML"},
      {.architecture = "gfx117", .least_generation = 11, .next = kDirectml, .reason = "gfx117x gets DirectML"},
      {.architecture = "gfx11-7", .least_generation = 11, .next = kDirectml, .reason = "gfx117x gets DirectML"},
      {.architecture = "gfx", .least_generation = 11, .next = kMigraphx, .reason = "gfx11 and newer get MIGraphX"},
      {.architecture = "gfx", .least_generation = 1, .next = kDirectml, .reason = "GPUs before gfx11 get DirectML"},
      {.architecture = "sm_", .next = kCuda, .reason = "NVIDIA GPUs get CUDA"},
      {.next = kCpu, .reason = "only the CPU provider fits"},
  };
}

/// Why Reprise cannot use the hardware, or empty if it can.
std::string obstacle_of(const std::string& architecture, const Hardware& hardware) {
  const std::string details = hardware.obstacle.empty() ? "" : ": " + hardware.obstacle;
  if (architecture.empty()) return "there is no usable GPU" + details;
  const bool is_known = architecture == "cpu" || amd_generation(architecture) > 0 ||
                        std::regex_match(architecture, std::regex{"sm_[0-9]{2,3}[a-f]?"});
  if (is_known && details.empty()) return {};
  return fmt::format("Reprise cannot compile for {}{}",
                     hardware.name.empty() ? architecture : fmt::format("{} ({})", hardware.name, architecture),
                     is_known ? details : ": it knows no such architecture");
}

std::vector<Row> matching_rows(const std::string& architecture, const Request& request) {
  std::vector<Row> rows = request.overrides;
  std::ranges::move(built_in_rows(), std::back_inserter(rows));
  const auto differs = [](const std::string& wanted, const std::string& given) {
    return !wanted.empty() && wanted != normalised(given);
  };
  std::erase_if(rows, [&, generation = amd_generation(architecture)](const Row& row) {
    return !architecture.starts_with(row.architecture) || generation < row.least_generation ||
           differs(row.model_arch, request.model_arch) || differs(row.model_fw, request.model_fw);
  });
  return rows;
}

void choose_profile(const std::string& architecture, const Hardware& hardware, const Request& request,
                    const std::vector<Row>& rows, Route& route) {
  const auto row = std::ranges::find_if(rows, [](const Row& each) { return each.profile.has_value(); });
  if (request.profile != Profile::automatic) {
    route.profile = request.profile;
    route.reason = fmt::format("the profile is {}", name_of(request.profile));
  } else if (row != rows.end()) {
    route.profile = row->profile.value_or(Profile::graph);
    route.reason = row->reason;
  } else {
    route.profile = Profile::graph;
    route.reason = architecture == "cpu" ? "the cpu device was asked for" : "Reprise compiles for " + architecture;
  }
  const std::string obstacle = obstacle_of(architecture, hardware);
  if (route.profile == Profile::off || obstacle.empty()) return;
  if (request.strict) fail(ErrorCode::no_device, "strict is set, and {}", obstacle);
  route = {.profile = Profile::off, .lacks_device = true, .reason = obstacle};
}

void choose_next(const std::string& architecture, const Request& request, const std::vector<Row>& rows, Route& route) {
  const auto has = [&](std::string_view provider) {
    return provider == kCpu || !request.installed || std::ranges::count(*request.installed, provider) != 0;
  };
  const Row& row = *std::ranges::find_if(rows, [](const Row& each) { return !each.next.empty(); });
  if (row.reason != route.reason) route.reason += "; next, " + row.reason;
  std::string_view next = row.next;
  if (!has(next)) {
    const std::string_view vendors = amd_generation(architecture) > 0  ? kMigraphx
                                     : architecture.starts_with("sm_") ? kCuda
                                                                       : kCpu;
    route.reason += fmt::format(", but {} is not installed", next);
    next = has(vendors) ? vendors : kCpu;
  }
  if (next != kCpu) route.next.emplace_back(next);
  route.next.emplace_back(kCpu);
}

}  // namespace

Route route(const Hardware& hardware, const Request& request) {
  // AMD's runtime adds features: "gfx90a:sramecc+:xnack-".
  const std::string architecture = normalised(hardware.architecture.substr(0, hardware.architecture.find(':')));
  const std::vector<Row> rows = matching_rows(architecture, request);
  Route result;
  choose_profile(architecture, hardware, request, rows, result);
  choose_next(architecture, request, rows, result);
  return result;
}

}  // namespace reprise::routing
