#include "ir/guards.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/error.hpp"

namespace reprise::ir {

bool Guards::Condition::holds(SymbolValues values) const {
  const std::int64_t value = size.at(values);
  return relation == Relation::not_negative ? value >= 0 : (value == 0) == (relation == Relation::zero);
}

bool Guards::hold(SymbolValues values) const {
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (!ranges[i].contains(values[i])) return false;
  }
  return std::ranges::all_of(conditions, [&](const Condition& condition) { return condition.holds(values); });
}

std::string to_string(const Guards::Condition& condition, std::span<const std::string> names) {
  static constexpr std::array kSigns{">=", "==", "!="};
  return fmt::format("{} {} 0", to_string(condition.size, names), kSigns.at(static_cast<int>(condition.relation)));
}

std::string to_string(const Guards& guards, std::span<const std::string> names) {
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : ", ") + part; };
  for (std::size_t i = 0; i < guards.ranges.size(); ++i) {
    const auto [least, most] = guards.ranges[i];
    if (least == most) add(fmt::format("{} = {}", names[i], least));
    if (least != most) add(fmt::format("{} in {}..{}", names[i], least, most));
  }
  for (const Guards::Condition& condition : guards.conditions) add(to_string(condition, names));
  return text;
}

Range bucket_of(std::int64_t value) {
  constexpr std::int64_t kLargestDoubled = 1 << 20;
  if (value < 0) return {-bucket_of(-value).most, -bucket_of(-value).least};
  if (value < 2) return {value, value};
  if (value <= 4) return {2, 4};
  const auto below = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(value - 1)));
  const std::int64_t width = value <= kLargestDoubled ? below : below / 4;
  return {round_up(value, width) - width + 1, round_up(value, width)};
}

}  // namespace reprise::ir
