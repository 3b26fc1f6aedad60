#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "ir/size.hpp"

namespace reprise::ir {

class Symbols;

/// A Size during lowering, which also has a value: that in the run being lowered. Operators compute with it as with an
/// integer. A comparison, or a call of pin(), answers from the value and records a *guard*, and the plan then serves
/// only runs that give the same answer. So no use of a Dim is wrong, but a needless guard makes a plan narrow.
///
/// A comparison that the symbols' ranges decide records nothing. An equality that holds teaches the later Dims: after
/// `a == b`, both have one formula.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T value) : size_{value} {}
  /// Without `symbols`, the size must be fixed.
  Dim(Size size, Symbols* symbols) : size_{std::move(size)}, symbols_{symbols} {}

  /// The formula, simplified by the guards so far.
  Size size() const;
  /// Whether it has one value in all runs of the plan. Records no guard.
  bool is_fixed() const { return size().is_fixed(); }
  /// The plain number. From now on the plan is only for runs with this value.
  std::int64_t pin() const;
  /// An upper bound over the plan's bucket, for choosing between algorithms or sizing one. It is at most a few times
  /// the value, and does not depend on which run of the bucket came first.
  std::int64_t most() const;
  /// The value in this run, without a guard. Only for an error's message.
  std::int64_t example() const;

  Dim& operator+=(const Dim& other) { return *this = *this + other; }
  Dim& operator-=(const Dim& other) { return *this = *this - other; }
  Dim& operator*=(const Dim& other) { return *this = *this * other; }
  Dim& operator/=(const Dim& other) { return *this = *this / other; }
  friend Dim operator+(const Dim& a, const Dim& b) { return a.beside(b, a.size() + b.size()); }
  friend Dim operator-(const Dim& a, const Dim& b) { return a.beside(b, a.size() - b.size()); }
  friend Dim operator*(const Dim& a, const Dim& b) { return a.beside(b, a.size() * b.size()); }
  friend Dim operator-(const Dim& a) { return a * -1; }
  /// Truncates, as in C++, and so guards the signs. A zero divisor gives 0.
  friend Dim operator/(const Dim& a, const Dim& b) { return quotient(a, b); }
  friend Dim operator%(const Dim& a, const Dim& b) { return a - a / b * b; }

  // These four are formulas, and record no guard. std::min, std::max and std::clamp compare, and so record one.
  friend Dim min(const Dim& a, const Dim& b) { return a.beside(b, ir::min(a.size(), b.size())); }
  friend Dim max(const Dim& a, const Dim& b) { return a.beside(b, ir::max(a.size(), b.size())); }
  /// The divisor must be positive.
  friend Dim floor_div(const Dim& a, const Dim& b) { return a.beside(b, ir::floor_div(a.size(), b.size())); }
  friend Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }
  friend Dim round_up(const Dim& a, const Dim& b) { return ceil_div(a, b) * b; }

  friend bool operator==(const Dim& a, const Dim& b) { return is_equal(a, b); }
  friend bool operator<(const Dim& a, const Dim& b) { return is_less(a, b); }
  friend bool operator>(const Dim& a, const Dim& b) { return b < a; }
  friend bool operator<=(const Dim& a, const Dim& b) { return !(b < a); }
  friend bool operator>=(const Dim& a, const Dim& b) { return !(a < b); }
  /// Whether the formulas are the same. Records no guard, so false means "may differ". Use it for a shortcut whose
  /// alternative is right too.
  friend bool is_same(const Dim& a, const Dim& b) { return a.size() == b.size(); }

 private:
  Dim beside(const Dim& other, Size result) const;
  static Dim quotient(const Dim& a, const Dim& b);
  static bool is_equal(const Dim& a, const Dim& b);
  static bool is_less(const Dim& a, const Dim& b);

  Size size_;
  Symbols* symbols_ = nullptr;
};

/// A shape during lowering. Comparing two compares their Dims.
using Dims = std::vector<Dim>;

Dims dims_of(const Shape& shape);
Sizes sizes_of(const Dims& dims);
/// Pins each.
Shape pin(const Dims& dims);
/// Throws for a negative extent or more than kMaxElements, like the one for a Shape.
Dim element_count(const Dims& shape);
/// With the values of this run, for an error's message.
std::string to_string(const Dims& shape);

using reprise::element_count;

}  // namespace reprise::ir

/// Prints the value in this run, for an error's message.
template <>
struct fmt::formatter<reprise::ir::Dim> : fmt::formatter<std::int64_t> {
  auto format(const reprise::ir::Dim& dim, fmt::format_context& context) const {
    return fmt::formatter<std::int64_t>::format(dim.example(), context);
  }
};
