#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/size.hpp"

namespace reprise::ir {

/// What lowering assumed of the symbols. Its result is right for every run in which they hold.
struct Guards {
  enum class Relation : std::uint8_t { not_negative, zero, not_zero };
  struct Condition {
    Size size;
    Relation relation;

    bool holds(SymbolValues values) const;
  };

  std::vector<Range> ranges;          ///< For each symbol so far. Together they are the plan's bucket.
  std::vector<Condition> conditions;  ///< Those that the ranges do not imply.

  bool hold(SymbolValues values) const;
};

/// "length - 8*floor(length/8) == 0".
std::string to_string(const Guards::Condition& condition, std::span<const std::string> names);
/// "batch = 1, length in 65..128", and then the conditions.
std::string to_string(const Guards& guards, std::span<const std::string> names);

/// The bucket that holds `value`: 0, 1, 2..4, 5..8, 9..16 and so on, and the same below zero. Past 2^20, where memory
/// matters more than the number of plans, each doubling takes four buckets.
Range bucket_of(std::int64_t value);

}  // namespace reprise::ir
