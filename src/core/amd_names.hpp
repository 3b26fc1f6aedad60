#pragma once

#include <algorithm>
#include <string_view>

namespace reprise {

/// The generation of an AMD processor: 9 for gfx90a and gfx9-4-generic, and 12 for gfx1250-strict. 0 for any other
/// name.
constexpr int amd_generation(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  const auto remove_suffix = [&](std::string_view suffix) {
    const bool has_it = name.ends_with(suffix);
    if (has_it) name.remove_suffix(suffix.size());
    return has_it;
  };
  const auto remove_last_of = [&](std::string_view characters) {
    return std::ranges::any_of(characters, [&](const char& last) { return remove_suffix({&last, 1}); });
  };
  if (!name.starts_with("gfx")) return 0;
  name.remove_prefix(3);
  if (remove_suffix("-generic")) {
    if (name.find('-') != std::string_view::npos && !(remove_last_of(kDigits) && remove_suffix("-"))) return 0;
  } else {
    remove_suffix("-strict");
    if (!remove_last_of("0123456789abcdef") || !remove_last_of(kDigits)) return 0;
  }
  if (name.empty() || name.size() > 2 || name.find_first_not_of(kDigits) != std::string_view::npos) return 0;
  return name.size() == 1 ? name[0] - '0' : 10 * (name[0] - '0') + name[1] - '0';
}

}  // namespace reprise
