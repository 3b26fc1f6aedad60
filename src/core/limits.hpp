#pragma once

#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "reprise/limits.hpp"
#include "reprise/tensor.hpp"

namespace reprise {

using Limit = std::size_t Limits::*;

/// Lowering recurses once for each level.
inline constexpr std::size_t kDeepestNesting = 256;

/// The names of the members of Limits.
std::vector<std::string_view> limit_names();
/// Sets a limit from a user's text. A wrong name or value throws ErrorCode::invalid_argument.
void set_limit(Limits& limits, std::string_view name, std::string_view value);

/// The error says `what` is too much, which limit that passes, and how to raise it.
[[noreturn]] void fail_limit(const Limits& limits, Limit limit, std::string_view what);

template <class... Args>
void check_limit(const Limits& limits, Limit limit, std::size_t amount, fmt::format_string<Args...> what,
                 Args&&... args) {
  if (amount > limits.*limit || (limit == &Limits::nesting && amount > kDeepestNesting))
    fail_limit(limits, limit, fmt::format(what, std::forward<Args>(args)...));
}

/// Checks a tensor against the limits on rank and bytes. The error starts with `role` and `name`.
void check_size(const Limits& limits, std::string_view role, std::string_view name, ElementType type,
                const Shape& shape);

}  // namespace reprise
