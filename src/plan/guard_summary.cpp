#include "plan/guard_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace reprise::plan {
namespace {

/// The later of two symbols of one name, if the condition says that they are equal.
std::optional<std::size_t> repeat_in(const ir::Guards::Condition& condition, const std::vector<std::string>& names) {
  std::set<std::size_t> numbers;
  ir::for_each_symbol(condition.size, [&](std::size_t number) { numbers.insert(number); });
  if (condition.relation != ir::Guards::Relation::zero || numbers.size() != 2) return std::nullopt;
  const std::size_t first = *numbers.begin();
  const std::size_t second = *numbers.rbegin();
  const ir::Size difference = ir::Size::symbol(first, {}) - ir::Size::symbol(second, {});
  const bool is_repeat =
      names[first] == names[second] && (condition.size == difference || condition.size == -difference);
  return is_repeat ? std::optional{second} : std::nullopt;
}

}  // namespace

GuardSummary::GuardSummary(const lowering::Assumptions& assumed) {
  std::set<std::size_t> repeats;
  for (const ir::Guards::Condition& condition : assumed.guards.conditions) {
    if (const std::optional<std::size_t> repeat = repeat_in(condition, assumed.names)) {
      repeats.insert(*repeat);
    } else if (std::string text = to_string(condition, assumed.names); std::ranges::count(conditions, text) == 0) {
      conditions.push_back(std::move(text));
    }
  }
  for (std::size_t i = 0; i < assumed.guards.ranges.size(); ++i) {
    const Symbol symbol{assumed.names[i], assumed.guards.ranges[i]};
    const auto is_same = [&](const Symbol& each) { return each.name == symbol.name && each.bucket == symbol.bucket; };
    if (!repeats.contains(i) && std::ranges::none_of(symbols, is_same)) symbols.push_back(symbol);
  }
}

std::string to_string(const GuardSummary& summary) {
  // Wider than any bucket: the symbol follows others, or is only an offset.
  constexpr std::int64_t kWide = std::int64_t{1} << 30;
  std::vector<std::string> parts;
  for (const auto& [name, bucket] : summary.symbols) {
    if (bucket.least == bucket.most) {
      parts.push_back(fmt::format("{} = {}", name, bucket.least));
    } else if (bucket.most < kWide || bucket.least > kWide) {
      parts.push_back(fmt::format("{} in {}..{}", name, bucket.least, bucket.most));
    } else {
      parts.push_back(bucket.least < -kWide ? fmt::format("any {}", name)
                                            : fmt::format("{} >= {}", name, bucket.least));
    }
  }
  parts.insert(parts.end(), summary.conditions.begin(), summary.conditions.end());
  return parts.empty() ? "fixed shapes" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace reprise::plan
