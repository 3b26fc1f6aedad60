#include "samples/repros/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace repro {
namespace {

constexpr int kJsonVersion = 1;
constexpr std::array kStatusNames{"pass", "fail", "crash", "hang", "error", "not-applicable", "skipped"};

const char* name_of(Status status) { return kStatusNames.at(static_cast<int>(status)); }

std::ptrdiff_t count(const std::vector<Result>& results, Status status) {
  return std::ranges::count(results, status, &Result::status);
}

/// Cleans a repro's output: a crashing driver may print anything, and XML allows neither control characters nor invalid
/// UTF-8.
std::string xml(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '<' || c == '>' || c == '&' || c == '"') {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    } else if (c == '\n' || c == '\t' || (c >= ' ' && c <= '~')) {
      escaped += c;
    } else {
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

std::string junit_case(const Result& result) {
  std::string verdict;
  if (result.status != Status::pass) {
    const char* element = result.status < Status::error    ? "failure"
                          : result.status == Status::error ? "error"
                                                           : "skipped";
    verdict = fmt::format("      <{} message=\"{}: {}\"/>\n", element, name_of(result.status), xml(result.message));
  }
  return fmt::format(R"(    <testcase classname="reprise-repros" name="{}" time="{:.3f}">
      <properties>
        <property name="title" value="{}"/>
        <property name="link" value="{}"/>
      </properties>
{}      <system-out>{}</system-out>
    </testcase>
)",
                     xml(result.repro->name), result.seconds, xml(result.repro->title), xml(result.repro->link),
                     verdict, xml(result.output));
}

}  // namespace

std::string list_line(const Repro& repro) {
  return fmt::format("{:<10}  {:<5}  {:<68}  {}\n", repro.name, repro.kind == Kind::risky ? "risky" : "", repro.title,
                     repro.link);
}

std::string table_head(const Platform& platform) {
  return fmt::format("Device: {}, {} ({})\nDriver: {}\n\n", platform.device, platform.name, platform.architecture,
                     platform.driver);
}

std::string table_row(const Result& result) {
  std::string row = fmt::format("{:<10}  {:<14}  {:<68}  {}\n", result.repro->name, name_of(result.status),
                                result.repro->title, result.repro->link);
  return result.message.empty() ? row : row + fmt::format("{:30}{}\n", "", result.message);
}

std::string table_foot(const std::vector<Result>& results) {
  std::vector<std::string> counts;
  for (int index = 0; index < std::ssize(kStatusNames); ++index) {
    const auto status = static_cast<Status>(index);
    if (count(results, status) > 0) counts.push_back(fmt::format("{} {}", count(results, status), name_of(status)));
  }
  return fmt::format("\n{}\n", fmt::join(counts, ", "));
}

std::string json(const Platform& platform, const std::vector<Result>& results) {
  using Json = nlohmann::ordered_json;
  Json report{{"version", kJsonVersion},      {"device", platform.device},
              {"device_name", platform.name}, {"architecture", platform.architecture},
              {"driver", platform.driver},    {"results", Json::array()}};
  for (const Result& result : results) {
    report["results"].push_back({{"name", result.repro->name},
                                 {"title", result.repro->title},
                                 {"link", result.repro->link},
                                 {"status", name_of(result.status)},
                                 {"message", result.message},
                                 {"seconds", result.seconds},
                                 {"output", result.output}});
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string junit(const Platform& platform, const std::vector<Result>& results) {
  std::string cases;
  for (const Result& result : results) cases += junit_case(result);
  return fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="reprise-repros" tests="{}" failures="{}" errors="{}" skipped="{}">
    <properties>
      <property name="device" value="{}"/>
      <property name="device_name" value="{}"/>
      <property name="architecture" value="{}"/>
      <property name="driver" value="{}"/>
    </properties>
{}  </testsuite>
</testsuites>
)",
      results.size(), count(results, Status::fail) + count(results, Status::crash) + count(results, Status::hang),
      count(results, Status::error), count(results, Status::not_applicable) + count(results, Status::skipped),
      xml(platform.device), xml(platform.name), xml(platform.architecture), xml(platform.driver), cases);
}

}  // namespace repro
