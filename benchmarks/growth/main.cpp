#include <fmt/format.h>

#include <charconv>
#include <fstream>
#include <ranges>

#include "benchmarks/growth/bench.hpp"
#include "core/error.hpp"

namespace reprise::growth {
namespace {

constexpr const char* kUsage =
    R"(usage: reprise-growth-bench plans MODEL --vary=NAME[+N],... --lengths=N,... [OPTION...]
       reprise-growth-bench decode MODEL [--prompt=N] [--tokens=N] [--profile] [OPTION...]
       reprise-growth-bench generate MODEL --lengths=FEW,MANY [--capacity=N] [--prompt=N] [--tokens=N] [OPTION...]

plans   times the plan of each length's bucket against the plan for that exact shape. The open extents in --vary are
        the length, plus N; others are 1. --on-device keeps inputs and outputs in device memory. --profile prints the
        time of each plan's kernels.
decode  times the tokens of a model that benchmarks/decoder.py wrote, with its cache as a session's state.
generate  times its tokens after FEW and MANY others, and after FEW in a cache of that capacity; and a prompt.

  --device=DEVICE   default: the best one
  --runs=N          timed runs of each kind, at least (default: 200)
  --json=FILE       also write the figures there
  --wait            after compiling, print "ready" and wait for a line of input
)";

std::int64_t positive(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number <= 0)
    fail(ErrorCode::invalid_argument, "'{}' is not a whole number over 0", text);
  return number;
}

/// The text before the first `separator`, and that after it.
std::pair<std::string, std::string> split_at(const std::string& text, char separator) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string::npos ? "" : text.substr(at + 1)};
}

std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items;
  for (const auto item : std::views::split(list, ',')) items.emplace_back(item.begin(), item.end());
  return items;
}

int run(const std::vector<std::string>& arguments) {
  const std::map<std::string, decltype(&decode)> commands{
      {"plans", compare_plans}, {"decode", decode}, {"generate", generate}};
  if (arguments.size() < 2 || !commands.contains(arguments[0])) {
    fmt::print(stderr, "{}", kUsage);
    return 2;
  }
  Options options{.model = arguments[1]};
  std::string spec;
  std::string json_path;
  for (const std::string& argument : std::span{arguments}.subspan(2)) {
    const auto [name, value] = split_at(argument, '=');
    if (name == "--vary") {
      for (const std::string& item : items_of(value)) {
        const auto [extent, more] = split_at(item, '+');
        options.varied[extent] = more.empty() ? 0 : positive(more);
      }
    } else if (name == "--lengths") {
      for (const std::string& item : items_of(value)) options.lengths.push_back(positive(item));
    } else if (name == "--prompt") {
      options.prompt = positive(value);
    } else if (name == "--tokens") {
      options.tokens = positive(value);
    } else if (name == "--capacity") {
      options.capacity = positive(value);
    } else if (name == "--runs") {
      options.runs = positive(value);
    } else if (name == "--device") {
      spec = value;
    } else if (name == "--json") {
      json_path = value;
    } else if (argument == "--on-device") {
      options.placement = runtime::IoPlacement::device;
    } else if (argument == "--profile") {
      options.profiles = true;
    } else if (argument == "--wait") {
      options.waits = true;
    } else {
      fail(ErrorCode::invalid_argument, "there is no option '{}'", argument);
    }
  }
  if (arguments[0] == "generate" && options.lengths.size() != 2)
    fail(ErrorCode::invalid_argument, "generate needs two --lengths");
  if (arguments[0] == "plans" && (options.varied.empty() || options.lengths.empty()))
    fail(ErrorCode::invalid_argument, "plans needs --vary and --lengths");
  const Device device = spec.empty() ? Device::best() : Device::open(spec);
  const std::string json = commands.at(arguments[0])(device, options);
  if (!json_path.empty() && !(std::ofstream{json_path} << json << '\n' << std::flush))
    fail(ErrorCode::io, "cannot write '{}'", json_path);
  return 0;
}

}  // namespace
}  // namespace reprise::growth

int main(int count, char** arguments) try {
  return reprise::growth::run({arguments + 1, arguments + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "reprise-growth-bench: error: %s\n", error.what());
  return 1;
}
