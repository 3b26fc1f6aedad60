#include "routing/rows.hpp"

#include <array>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"

namespace reprise::routing {
namespace {

constexpr std::array<std::string_view, 4> kProfiles{"auto", "graph", "eager", "off"};

std::vector<std::string> split(std::string_view text, std::string_view marks) {
  std::vector<std::string> parts;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find_first_of(marks, start), text.size());
    parts.push_back(normalised(text.substr(start, end - start)));
  }
  return parts;
}

[[noreturn]] void refuse(std::string_view row, std::string_view why) {
  fail(ErrorCode::invalid_argument,
       "the route '{}' {}; write ARCH[/MODEL_ARCH[/MODEL_FW]]=TARGET[+TARGET], where ARCH is a prefix such as gfx11, "
       "or *, and the targets are one of graph, eager and off, and one of migraphx, directml, cuda and cpu",
       row, why);
}

void add_target(const std::string& target, std::string_view text, Row& row) {
  const std::map<std::string_view, std::string_view> providers{
      {"migraphx", kMigraphx}, {"directml", kDirectml}, {"cuda", kCuda}, {"cpu", kCpu}};
  if (providers.contains(target)) {
    if (!row.next.empty()) refuse(text, "names two providers");
    row.next = providers.at(target);
  } else if (target != "auto" && std::ranges::count(kProfiles, target) != 0) {
    if (row.profile) refuse(text, "names two profiles");
    row.profile = parse_profile(target);
  } else {
    refuse(text, fmt::format("has the unknown target '{}'", target));
  }
}

Row parse_row(std::string_view text) {
  const std::vector<std::string> sides = split(text, "=");
  if (sides.size() != 2) refuse(text, "needs one '='");
  std::vector<std::string> conditions = split(sides[0], "/");
  if (conditions.size() > 3) refuse(text, "has too many conditions");
  if (!conditions[0].starts_with("gfx") && !conditions[0].starts_with("sm_") && conditions[0] != "*")
    refuse(text, "names no architecture");
  conditions.resize(3);
  for (std::string& condition : conditions) {
    if (condition.ends_with('*')) condition.pop_back();
  }
  Row row{.architecture = conditions[0],
          .model_arch = conditions[1],
          .model_fw = conditions[2],
          .reason = fmt::format("the route '{}' matches", text)};
  for (const std::string& target : split(sides[1], "+")) add_target(target, text, row);
  return row;
}

}  // namespace

std::string_view name_of(Profile profile) { return kProfiles.at(static_cast<std::size_t>(profile)); }

Profile parse_profile(std::string_view text) {
  const auto* found = std::ranges::find(kProfiles, normalised(text));
  if (found == kProfiles.end())
    fail(ErrorCode::invalid_argument, "there is no profile '{}'; the profiles are auto, graph, eager and off", text);
  return static_cast<Profile>(found - kProfiles.begin());
}

std::vector<Row> parse_rows(std::string_view text) {
  std::vector<Row> rows;
  for (const std::string& row : split(text, ";,\n")) {
    if (!row.empty()) rows.push_back(parse_row(row));
  }
  return rows;
}

}  // namespace reprise::routing
