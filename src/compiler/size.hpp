#pragma once

#include <compare>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

namespace reprise::compiler {

/// A kernel needs a plain number where a Size has a symbol, so it cannot be general.
struct NotGeneral : std::exception {};

/// A number in a kernel: a polynomial in the extents and offsets that differ between a model's plans. Whatever is
/// concluded here holds for every value of those symbols. In a first plan there are none.
class Size {
 public:
  Size(std::int64_t value = 0) : constant_{value} {}
  /// An extent is at least 1, and any other symbol at least 0.
  static Size symbol(std::size_t number, bool is_extent);

  bool is_fixed() const { return terms_.empty(); }
  /// Throws NotGeneral if there is a symbol.
  std::int64_t fixed() const;
  /// `values` has one for each symbol.
  std::int64_t at(std::span<const std::int64_t> values) const;
  /// The same in floating point, for values that may overflow.
  double roughly_at(std::span<const std::int64_t> values) const;
  /// For sorting: symbols count as larger than most numbers.
  double magnitude() const;

  /// The terms with a coefficient above zero.
  Size positive_part() const;
  bool is_never_negative() const;
  /// The gcd of the coefficients, which divides every value. 0 for 0.
  std::int64_t content() const;

  // Divisors are single terms above zero.
  struct Division;
  /// The quotient of the terms that `divisor` divides, and the other terms as the rest.
  Division divide_terms(const Size& divisor) const;
  /// Exact, or throws NotGeneral.
  Size operator/(const Size& divisor) const;
  /// A lower bound on this / divisor. For plain numbers, it is the floor.
  Size floor_bound(const Size& divisor) const;
  /// The largest divisor of `divisor` that divides this.
  Size common_divisor(const Size& divisor) const;

  Size& operator+=(const Size& other) {
    constant_ += other.constant_;
    for (const Term& term : other.terms_) add(term);
    return *this;
  }
  friend Size operator+(Size a, const Size& b) {
    a += b;
    return a;
  }
  friend Size operator*(const Size& a, const Size& b) {
    return a.is_fixed() && b.is_fixed() ? Size{a.constant_ * b.constant_} : a.times(b);
  }
  friend Size operator-(const Size& a) { return a * -1; }
  friend Size operator-(const Size& a, const Size& b) { return a + -b; }
  /// Orders polynomials as keys of a map. To compare their values, use is_below.
  auto operator<=>(const Size&) const = default;

 private:
  struct Symbol {
    std::size_t number;
    bool is_extent;
    auto operator<=>(const Symbol&) const = default;
  };
  struct Term {
    std::vector<Symbol> symbols;  ///< Ascending, with repeats.
    std::int64_t coefficient = 0;
    auto operator<=>(const Term&) const = default;
  };

  void add(const Term& term);
  Size times(const Size& other) const;
  std::vector<Term> all_terms() const;
  Term only_term() const;

  std::vector<Term> terms_;  ///< Ascending; each has a symbol.
  std::int64_t constant_;
};

struct Size::Division {
  Size quotient;
  Size rest;
};

using Sizes = std::vector<Size>;

/// Whether a < b is certain.
inline bool is_below(const Size& a, const Size& b) {
  return a.is_fixed() && b.is_fixed() ? a < b : (b - a - 1).is_never_negative();
}
/// An upper bound on the absolute value.
inline Size absolute(const Size& size) { return size.positive_part() + (-size).positive_part(); }
Size product(std::span<const Size> sizes);

}  // namespace reprise::compiler
