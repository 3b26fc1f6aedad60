#include <fmt/core.h>
#include <strings.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "samples/repros/report.hpp"

namespace repro {
namespace {

constexpr int kReproduced = 1;
constexpr int kCouldNotRun = 2;

struct Options {
  std::vector<std::string> names;
  bool list = false;
  bool risky = false;
  std::string to_export;
  std::string format = "table";
  std::string output;
  std::string device;
  double time_limit = 60;
};

/// Matches without regard to case. "B01" selects B01a to B01d.
std::vector<const Repro*> named(const std::string& name) {
  std::vector<const Repro*> found;
  for (const Repro& repro : catalogue()) {
    const bool is_whole = name.size() == repro.name.size() || (name.size() == 3 && repro.name.size() == 4);
    if (is_whole && ::strncasecmp(name.c_str(), repro.name.data(), name.size()) == 0) found.push_back(&repro);
  }
  if (found.empty()) throw std::invalid_argument{fmt::format("there is no repro '{}'; see --list", name)};
  return found;
}

std::vector<const Repro*> chosen(const Options& options) {
  std::vector<const Repro*> repros;
  for (const std::string& name : options.names) std::ranges::copy(named(name), std::back_inserter(repros));
  if (repros.empty()) {
    for (const Repro& repro : catalogue()) repros.push_back(&repro);
  }
  return repros;
}

/// A file, or standard output for an empty path or "-".
class Output {
 public:
  explicit Output(const std::string& path) : name_{path.empty() || path == "-" ? "standard output" : path} {
    if (name_ == path) file_.open(path);
    stream_ = name_ == path ? &file_ : &std::cout;
    write("");
  }

  void write(const std::string& text) {
    if (*stream_ << text << std::flush) return;
    throw std::runtime_error{fmt::format("cannot write {}: {}", name_, std::strerror(errno))};
  }

 private:
  std::string name_;
  std::ofstream file_;
  std::ostream* stream_;
};

void export_one(const Options& options) {
  const std::vector<const Repro*> found = named(options.to_export);
  if (found.size() > 1) {
    throw std::invalid_argument{
        fmt::format("{} has parts; name one of {} to {}", options.to_export, found.front()->name, found.back()->name)};
  }
  const std::string path = options.output.empty() ? fmt::format("{}.hip", found.front()->name) : options.output;
  const std::string text = stand_alone(*found.front());
  if (std::ifstream existing{path};
      options.output.empty() && existing && std::string{std::istreambuf_iterator<char>{existing}, {}} != text) {
    throw std::runtime_error{fmt::format("{0} exists and differs; replace it with --output {0}", path)};
  }
  Output{path}.write(text);
  if (options.output.empty()) fmt::print("wrote {}\n", path);
}

int run_all(const Options& options) {
  const std::vector<const Repro*> repros = chosen(options);
  Settings settings{.device = options.device};
  const Platform platform = describe(settings);
  settings = {.device = platform.device, .time_limit = std::chrono::duration<double>{options.time_limit}};

  Output output{options.output};
  const bool is_table = options.format == "table";
  if (is_table) output.write(table_head(platform));
  std::vector<Result> results;
  for (const Repro* repro : repros) {
    const bool is_wanted = repro->kind != Kind::risky || options.risky;
    results.push_back(is_wanted ? run_isolated(*repro, settings) : Result{repro, Status::skipped, "needs --risky"});
    if (is_table) output.write(table_row(results.back()));
  }
  output.write(is_table ? table_foot(results) : (options.format == "json" ? json : junit)(platform, results));

  const auto any = [&](Status status) { return std::ranges::count(results, status, &Result::status) > 0; };
  if (any(Status::fail) || any(Status::crash) || any(Status::hang)) return kReproduced;
  if (any(Status::error)) return kCouldNotRun;
  if (!any(Status::pass)) throw std::runtime_error{"nothing was checked"};
  return 0;
}

int run_command(int argc, char** argv) {
  Options options;
  CLI::App app{"Checks a GPU's driver for faults that have been reported against HIP.", "reprise-repros"};
  app.footer("Exit status: 0 no fault showed, 1 a fault was reproduced, 2 a check could not run or none ran.");
  auto* names = app.add_option("names", options.names, "The repros to run; all by default");
  auto* list = app.add_flag("--list", options.list, "Print a line for each repro");
  auto* to_export = app.add_option("--export", options.to_export, "Write NAME.hip, a stand-alone program");
  to_export->type_name("NAME")->excludes(list)->excludes(names);
  app.add_flag("--risky", options.risky, "Also run those that fill memory or are known to crash");
  app.add_option("--device", options.device, "hip, hip:N, cuda, cuda:N, cpu or cpu:CHIP; the best by default");
  app.add_option("--timeout", options.time_limit, "Seconds for each process")->capture_default_str();
  app.add_option("--format", options.format, "Of the results")
      ->transform(CLI::IsMember({"table", "json", "junit"}, CLI::ignore_case))
      ->capture_default_str()
      ->excludes(list)
      ->excludes(to_export);
  app.add_option("-o,--output", options.output, "Write to this file; - is standard output")->type_name("FILE");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kCouldNotRun;
  }
  if (!(options.time_limit > 0)) throw std::invalid_argument{"--timeout must be above 0"};

  if (*to_export) {
    export_one(options);
  } else if (options.list) {
    std::string lines;
    for (const Repro* repro : chosen(options)) lines += list_line(*repro);
    Output{options.output}.write(lines);
  } else {
    return run_all(options);
  }
  return 0;
}

}  // namespace
}  // namespace repro

int main(int argc, char** argv) {
  try {
    return repro::run_command(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "reprise-repros: error: %s\n", error.what());
    return repro::kCouldNotRun;
  }
}
