#include "core/limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/shape.hpp"
#include "core/text.hpp"

namespace reprise {
namespace {

struct NamedLimit {
  std::string_view name;
  Limit limit;
};

constexpr NamedLimit kLimits[] = {
    {"nodes", &Limits::nodes},
    {"nesting", &Limits::nesting},
    {"rank", &Limits::rank},
    {"tensor_bytes", &Limits::tensor_bytes},
    {"folded_bytes", &Limits::folded_bytes},
    {"loop_iterations", &Limits::loop_iterations},
};

}  // namespace

std::vector<std::string_view> limit_names() {
  std::vector<std::string_view> names;
  for (const NamedLimit& each : kLimits) names.push_back(each.name);
  return names;
}

void set_limit(Limits& limits, std::string_view name, std::string_view value) {
  const NamedLimit* found = std::ranges::find(kLimits, normalised(name), &NamedLimit::name);
  if (found == std::end(kLimits))
    fail(ErrorCode::invalid_argument, "there is no limit '{}'; the limits are {}", name,
         fmt::join(limit_names(), ", "));
  const std::string_view digits = trimmed(value);
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc{} || end != digits.end())
    fail(ErrorCode::invalid_argument, "the limit {} must be a whole number below 2^64, not '{}'", found->name, value);
  limits.*found->limit = number;
}

void fail_limit(const Limits& limits, Limit limit, std::string_view what) {
  if (limit == &Limits::nesting && limits.nesting >= kDeepestNesting)
    fail(ErrorCode::unsupported, "{}, past the limit nesting={}, which goes no higher", what, kDeepestNesting);
  fail(
      ErrorCode::unsupported,
      "{0}, past the limit {1}={2}; raise it with --limit {1}=N, ModelOptions::limits or the provider option limit_{1}",
      what, std::ranges::find(kLimits, limit, &NamedLimit::limit)->name, limits.*limit);
}

void check_size(const Limits& limits, std::string_view role, std::string_view name, ElementType type,
                const Shape& shape) {
  check_limit(limits, &Limits::rank, shape.size(), "{} '{}' has {} axes", role, name, shape.size());
  std::size_t bytes = 0;
  try {
    bytes = bytes_of(type, element_count(shape));
  } catch (const Error& error) {
    fail(error.code(), "{} '{}': {}", role, name, error.what());
  }
  check_limit(limits, &Limits::tensor_bytes, bytes, "{} '{}' takes {} bytes", role, name, bytes);
}

}  // namespace reprise
