#include "ort/options.hpp"

#include <fmt/format.h>

#include <charconv>
#include <functional>
#include <ranges>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "runtime/shape_space.hpp"

namespace reprise::ort {
namespace {

constexpr ErrorCode kMistake = ErrorCode::invalid_argument;

/// Gives whether `text` is one of `yes`.
bool is_among(std::string_view text, std::initializer_list<std::string_view> yes,
              std::initializer_list<std::string_view> no) {
  const std::string word = normalised(text);
  if (std::ranges::count(yes, word) + std::ranges::count(no, word) == 0)
    fail(kMistake, "'{}' is none of {}, {}", text, fmt::join(yes, ", "), fmt::join(no, ", "));
  return std::ranges::count(yes, word) != 0;
}

bool parse_flag(std::string_view text) {
  return is_among(text, {"1", "true", "on", "yes"}, {"0", "false", "off", "no"});
}

void set_precision(ModelOptions& options, std::string_view text) {
  const std::string word = normalised(text);
  options.allow_tf32 = is_among(text, {"tf32"}, {"fp32", "fp16", "bf16"});
  options.precision = word == "fp16" ? Precision::fp16 : word == "bf16" ? Precision::bf16 : Precision::fp32;
}

double parse_seconds(std::string_view given) {
  constexpr double kDay = 86'400;
  const std::string_view text = trimmed(given);
  double seconds = -1;
  if (std::from_chars(text.begin(), text.end(), seconds).ptr != text.end() || !(seconds >= 0 && seconds <= kDay))
    fail(kMistake, "'{}' is not a number from 0 to {}", given, kDay);
  return seconds;
}

std::int64_t parse_count(std::string_view given) {
  const std::string_view text = trimmed(given);
  std::int64_t count = 0;
  if (std::from_chars(text.begin(), text.end(), count).ptr != text.end() || count <= 0)
    fail(kMistake, "'{}' is not a whole number over 0", given);
  return count;
}

/// "ids=1..8x4..512; past=0..1024". A name may hold a '=', but a range does not.
std::optional<ShapeRanges> parse_ranges(std::string_view text) {
  std::optional<ShapeRanges> ranges;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find(';', begin), text.size());
    const std::string_view part = trimmed(text.substr(begin, end - begin));
    begin = end + 1;
    if (part.empty()) continue;
    const std::size_t mark = part.rfind('=');
    const std::optional<ShapeRange> range =
        mark == std::string_view::npos ? std::nullopt : runtime::parse_shape_range(part.substr(mark + 1));
    if (!range) fail(kMistake, "'{}' is not a range such as ids=1..8x4..512", part);
    if (!ranges) ranges.emplace();
    const std::string_view name = trimmed(part.substr(0, mark));
    if (!ranges->emplace(name, *range).second) fail(kMistake, "'{}' is given twice", name);
  }
  return ranges;
}

using Text = const std::string&;
using Setters = std::map<std::string, std::function<void(Options&, Text)>>;

Setters setters() {
  Setters all{
      {"device", [](Options& to, Text text) { to.device = text; }},
      {"profile", [](Options& to, Text text) { to.request.profile = routing::parse_profile(text); }},
      {"strict", [](Options& to, Text text) { to.request.strict = parse_flag(text); }},
      {"model_arch", [](Options& to, Text text) { to.request.model_arch = text; }},
      {"model_fw", [](Options& to, Text text) { to.request.model_fw = text; }},
      {"routes", [](Options& to, Text text) { to.request.overrides = routing::parse_rows(text); }},
      {"precision", [](Options& to, Text text) { set_precision(to.model, text); }},
      {"cache_dir",
       [](Options& to, Text text) { to.model.cache_dir = text.empty() ? "" : std::filesystem::absolute(text); }},
      {"tune", [](Options& to, Text text) { to.tunes = parse_flag(text); }},
      {"tune_seconds",
       [](Options& to, Text text) { to.tuning.budget = std::chrono::duration<double>{parse_seconds(text)}; }},
      {"warm_up", [](Options& to, Text text) { to.warm_up = parse_ranges(text); }},
      {"arch", [](Options& to, Text text) { to.arch = trimmed(text); }},
      {"most_data_size", [](Options& to, Text text) { to.most_data_size = parse_count(text); }},
      {"user_compute_stream", [](Options& to, Text text) { to.user_compute_stream = parse_stream(text); }},
  };
  for (const std::string_view name : limit_names())
    all[fmt::format("limit_{}", name)] = [name](Options& to, Text text) { set_limit(to.model.limits, name, text); };
  return all;
}

}  // namespace

void* parse_stream(std::string_view text) {
  const std::string word = normalised(text);
  const bool is_hex = word.starts_with("0x");
  const std::string_view digits = std::string_view{word}.substr(is_hex ? 2 : 0);
  std::uintptr_t address = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), address, is_hex ? 16 : 10);
  if (error != std::errc{} || end != digits.end()) fail(kMistake, "'{}' is not the address of a stream", text);
  return reinterpret_cast<void*>(address);
}

Options parse_options(const std::map<std::string, std::string>& given) {
  const Setters known = setters();
  Options options;
  for (const auto& [name, value] : given) {
    const auto setter = known.find(normalised(name));
    if (setter == known.end())
      fail(kMistake, "Reprise has no option '{}'; its options are {}", name, fmt::join(std::views::keys(known), ", "));
    try {
      setter->second(options, value);
    } catch (const Error& error) {
      fail(kMistake, "Reprise's option '{}' is wrong: {}", name, error.what());
    }
  }
  return options;
}

}  // namespace reprise::ort
