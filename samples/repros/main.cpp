#include <fmt/core.h>
#include <strings.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "graph/repro/reader.hpp"
#include "graph/repro/writer.hpp"
#include "samples/repros/report.hpp"
#include "samples/repros/shrink.hpp"

namespace repro {
namespace {

constexpr int kReproduced = 1;
constexpr int kCouldNotRun = 2;

struct Options {
  std::vector<std::string> names;
  bool list = false;
  bool risky = false;
  std::string to_export;
  std::optional<std::string> graph;
  std::optional<std::string> shrunk;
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

/// Reports on each of the repros, which `run` runs, and returns the exit status.
int report_on(const std::vector<const Repro*>& repros, const Options& options,
              const std::function<Result(const Repro&, const Settings&)>& run) {
  Settings settings{.device = options.device};
  const Platform platform = describe(settings);
  settings = {.device = platform.device, .time_limit = std::chrono::duration<double>{options.time_limit}};

  Output output{options.output};
  const bool is_table = options.format == "table";
  if (is_table) output.write(table_head(platform));
  std::vector<Result> results;
  for (const Repro* repro : repros) {
    results.push_back(run(*repro, settings));
    results.back().repro = repro;
    if (is_table) output.write(table_row(results.back()));
  }
  output.write(is_table ? table_foot(results) : (options.format == "json" ? json : junit)(platform, results));

  const auto any = [&](Status status) { return std::ranges::count(results, status, &Result::status) > 0; };
  if (std::ranges::any_of(results, is_fault, &Result::status)) return kReproduced;
  if (any(Status::error)) return kCouldNotRun;
  if (!any(Status::pass)) throw std::runtime_error{"nothing was checked"};
  return 0;
}

int run_all(const Options& options) {
  return report_on(chosen(options), options, [&](const Repro& repro, const Settings& settings) {
    if (repro.kind == Kind::risky && !options.risky) return Result{.message = "needs --risky"};
    return run_isolated(repro, settings);
  });
}

int run_graph(const std::string& folder, const Options& options) {
  const exported::Case graph = exported::Reader::read(folder);
  if (options.shrunk) exported::require_vacant(*options.shrunk);
  const Repro listed{.name = "graph", .title = folder};
  return report_on({&listed}, options, [&](const Repro&, const Settings& settings) {
    Result result = run_isolated(graph, settings);
    if (!options.shrunk) return result;
    if (!is_fault(result.status)) {
      result.message += "; there is no fault to shrink";
      return result;
    }
    // Fail now, and not after the work.
    std::filesystem::create_directories(*options.shrunk);
    const auto show = [](std::size_t nodes) { fmt::print(stderr, "it still fails with {} nodes\n", nodes); };
    const Failing least = shrink({graph, result}, settings, show);
    exported::write_folder(least.graph, *options.shrunk);
    result.message += fmt::format("; shrunk from {} to {} nodes in {}: {}", graph.steps.size(),
                                  least.graph.steps.size(), *options.shrunk, least.result.message);
    return result;
  });
}

int run_command(int argc, char** argv) {
  Options options;
  CLI::App app{"Checks a GPU's driver for faults that have been reported against HIP.", "reprise-repros"};
  app.footer("Exit status: 0 no fault showed, 1 a fault was reproduced, 2 a check could not run or none ran.");
  auto* names = app.add_option("names", options.names, "The repros to run; all by default");
  auto* list = app.add_flag("--list", options.list, "Print a line for each repro");
  auto* to_export = app.add_option("--export", options.to_export, "Write NAME.hip, a stand-alone program");
  to_export->type_name("NAME")->excludes(list)->excludes(names);
  auto* graph = app.add_option("--graph", options.graph, "Run the graph that export_repro wrote to this folder");
  graph->type_name("FOLDER")->excludes(list)->excludes(names)->excludes(to_export);
  auto* shrunk =
      app.add_option("--shrink", options.shrunk, "Write the fewest of its nodes that still fail to this one");
  shrunk->type_name("FOLDER")->needs(graph);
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
  if ((*graph && options.graph.value_or("").empty()) || (*shrunk && options.shrunk.value_or("").empty()))
    throw std::invalid_argument{"a folder's name is empty"};

  if (options.graph) return run_graph(*options.graph, options);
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
