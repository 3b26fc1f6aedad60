#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/hash.hpp"
#include "core/shape.hpp"

namespace reprise::ir {

/// Stands for infinity in a Range.
inline constexpr std::int64_t kUnbounded = std::int64_t{1} << 62;

/// Both ends are included.
struct Range {
  std::int64_t least = 0;
  std::int64_t most = kUnbounded;

  bool contains(std::int64_t value) const { return value >= least && value <= most; }
  bool operator==(const Range&) const = default;
};

/// The values of a run's symbols, by their numbers.
using SymbolValues = std::span<const std::int64_t>;

/// An immutable integer expression over symbols: a polynomial whose factors are symbols, floor divisions, minima and
/// maxima. Each symbol carries its range, and whatever is concluded here holds for all values in those ranges.
///
/// A Size does not know its value in any run. So `==` compares formulas, and false means only "may differ"; and there
/// is no `<`. Use is_below for a proof, and most() for a heuristic. To branch on the value during lowering, see Dim.
class Size {
 public:
  struct Factor;
  using FactorRef = std::shared_ptr<const Factor>;
  struct Term {
    std::vector<FactorRef> factors;  ///< Sorted, with repeats.
    std::int64_t coefficient = 0;
  };
  struct Division;

  Size() = default;
  template <std::integral T>
  Size(T value) : constant_{static_cast<std::int64_t>(value)} {}
  explicit Size(const FactorRef& factor);
  /// A range of one value gives that number.
  static Size symbol(std::size_t number, Range range);

  bool is_fixed() const { return !terms_; }
  /// Throws ErrorCode::internal if there is a symbol.
  std::int64_t fixed() const { return terms_ ? fail_not_fixed() : constant_; }
  /// Bounds on the value, which need not be reached. Either may be plus or minus kUnbounded.
  std::int64_t least() const { return terms_ ? symbolic_least() : constant_; }
  std::int64_t most() const { return terms_ ? -(-*this).symbolic_least() : constant_; }
  /// Overflow wraps, and a division by zero gives 0.
  std::int64_t at(SymbolValues values) const { return terms_ ? symbolic_at(values) : constant_; }

  /// The terms that have factors, highest first, and the term that has none.
  std::span<const Term> terms() const { return terms_ ? std::span{*terms_} : std::span<const Term>{}; }
  std::int64_t constant() const { return constant_; }
  /// The gcd of the coefficients, which divides every value. 0 for 0.
  std::int64_t content() const;

  /// Polynomial long division: this is `quotient * divisor + rest`. Terms that `divisor` does not divide, such as the
  /// 3 in (8n + 3) / 2, stay whole in the rest.
  Division divide_terms(const Size& divisor) const;
  /// The quotient, if `divisor` divides the formula.
  std::optional<Size> divided_by(const Size& divisor) const;
  /// A positive divisor of both this and `other`, which must be positive. It is nearly always the greatest.
  Size common_divisor(const Size& other) const;
  /// Replaces each factor of the terms by what `replacement` gives for it.
  Size substitute(const std::function<Size(const FactorRef&)>& replacement) const;

  Size& operator+=(const Size& other) { return *this = *this + other; }
  Size& operator-=(const Size& other) { return *this = *this - other; }
  Size& operator*=(const Size& other) { return *this = *this * other; }
  friend Size operator+(const Size& a, const Size& b) {
    return a.terms_ || b.terms_ ? sum(a, b) : Size{a.bits() + b.bits()};
  }
  friend Size operator*(const Size& a, const Size& b) {
    return a.terms_ || b.terms_ ? product(a, b) : Size{a.bits() * b.bits()};
  }
  friend Size operator-(const Size& a) { return a * -1; }
  friend Size operator-(const Size& a, const Size& b) { return a + -b; }
  /// Exact, or throws ErrorCode::internal.
  friend Size operator/(const Size& a, const Size& b) { return a.exact_quotient(b); }

  /// Ignores the symbols' ranges, as do `order` and `digest`.
  friend bool operator==(const Size& a, const Size& b) {
    return a.constant_ == b.constant_ && (a.terms_ == b.terms_ || std::is_eq(order(a, b)));
  }
  /// A total order of formulas, for keys of maps. It says nothing about their values.
  static std::strong_ordering order(const Size& a, const Size& b);
  /// The same in every process.
  Digest digest() const;

 private:
  /// Sorts the terms and joins like ones.
  Size(std::vector<Term> terms, std::int64_t constant);
  static Size sum(const Size& a, const Size& b);
  static Size product(const Size& a, const Size& b);
  std::uint64_t bits() const { return static_cast<std::uint64_t>(constant_); }
  std::vector<Term> all_terms() const;
  Size exact_quotient(const Size& divisor) const;
  std::int64_t symbolic_least() const;
  std::int64_t symbolic_at(SymbolValues values) const;
  [[noreturn]] std::int64_t fail_not_fixed() const;

  std::shared_ptr<const std::vector<Term>> terms_;  ///< Null if there are none.
  std::int64_t constant_ = 0;
};

struct Size::Division {
  Size quotient;
  Size rest;
};

struct Size::Factor {
  enum class Kind : std::uint8_t {
    symbol,
    quotient,  ///< a / b, rounded down.
    minimum,
    maximum,
    sealed,  ///< Equal to `a`, but nothing simplifies through it. Symbols uses this to say that n is 4 * (n / 4).
  };

  Kind kind = Kind::symbol;
  std::size_t number = 0;  ///< Of a symbol.
  Size a;
  Size b;
  Range range;
  std::size_t weight = 1;  ///< The number of factors in its formula, which is more than in any that it contains.
  Digest digest;

  /// The same operation on other operands, simplified. Not for a symbol.
  Size with(const Size& new_a, const Size& new_b) const;
};

/// For std::map and std::set.
struct SizeOrder {
  bool operator()(const Size& a, const Size& b) const { return std::is_lt(Size::order(a, b)); }
};

/// A shape, strides or padding.
using Sizes = std::vector<Size>;

/// Whether a < b is certain.
inline bool is_below(const Size& a, const Size& b) {
  return a.most() < b.least() || (!a.is_fixed() && !b.is_fixed() && (b - a).least() > 0);
}
/// Whether a <= b is certain.
inline bool is_at_most(const Size& a, const Size& b) {
  return a.most() <= b.least() || (!a.is_fixed() && !b.is_fixed() && (b - a).least() >= 0);
}

// The divisor of these three must be positive in every run.
Size floor_div(const Size& dividend, const Size& divisor);
inline Size ceil_div(const Size& dividend, const Size& divisor) { return floor_div(dividend + divisor - 1, divisor); }
inline Size round_up(const Size& value, const Size& step) { return ceil_div(value, step) * step; }
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
Size sealed(const Size& size);

/// Unchecked, unlike element_count.
Size product(std::span<const Size> sizes);
Sizes sizes_of(const Shape& shape);
bool is_fixed(std::span<const Size> sizes);
/// These three call the member of the same name on each.
Shape fixed(std::span<const Size> sizes);
Shape most(std::span<const Size> sizes);
Shape at(std::span<const Size> sizes, SymbolValues values);
/// The factor, if the size is just that.
const Size::Factor* lone_factor(const Size& size);
/// The sum of its factors' weights: a measure of the formula's length.
std::size_t weight_of(const Size& size);
/// Calls `visit` with the number of each symbol in the formula, perhaps more than once.
void for_each_symbol(const Size& size, const std::function<void(std::size_t)>& visit);

/// "768*batch*length". A symbol without a name is "s" and its number.
std::string to_string(const Size& size, std::span<const std::string> names = {});
std::string to_string(const Sizes& sizes, std::span<const std::string> names = {});

// These would otherwise be hidden in this namespace.
using reprise::ceil_div;
using reprise::round_up;
using reprise::to_string;

}  // namespace reprise::ir
