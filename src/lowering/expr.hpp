#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "ir/builder.hpp"

namespace reprise::lowering {

using ir::Axes;
using ir::Dim;
using ir::Dims;
using ir::dims_of;
using ir::Function;
/// Any list of integers: pads, strides, indices.
using Ints = std::vector<std::int64_t>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Term;

/// An IR value paired with its builder, so that operators can be written as formulas. Negative axes count from the end,
/// and all axes are checked.
class Expr {
 public:
  Expr(ir::Builder& builder, ir::Value value) : builder_{&builder}, value_{value} {}

  ir::Builder& builder() const { return *builder_; }
  ir::Value value() const { return value_; }
  Dims shape() const;
  ElementType type() const;
  /// The type as ONNX sees it. It differs from type() for int4, uint4 and float8, which the IR holds as one int8 or
  /// uint8 each. Views and other moves of data preserve it.
  ElementType onnx_type() const { return packed_type_.value_or(type()); }
  /// Sets onnx_type() without converting. type() must be unpacked_type(type), and the elements must be in range.
  Expr as(ElementType type) const;
  std::int64_t rank() const;
  Dim size() const;
  /// Depends on no input and no symbol.
  bool is_constant() const;
  std::int64_t axis(std::int64_t axis) const;
  Axes axes(Axes axes) const;
  /// The axes from `first` to the last.
  Axes axes_from(std::int64_t first) const;
  Dim extent(std::int64_t axis) const;
  /// The extents of the axes from `first` up to `end`, or to the last.
  Dims extents(std::int64_t first, std::optional<std::int64_t> end = {}) const;

  /// A scalar constant with this value's element type.
  Expr scalar(double number) const;
  /// The same for a number that may differ from run to run.
  Expr scalar(const Dim& number) const;
  /// The indices 0, 1, 2, ... along `axis`, as int64, in a shape that broadcasts against this value.
  Expr positions(std::int64_t axis) const;

  Expr apply(Function function) const;
  Expr cast(ElementType type) const;
  /// Casts floats of fewer bits to float32, and leaves other types alone.
  Expr wide() const;
  /// Like wide(), and also casts integers to float64.
  Expr real() const;

  Expr reshape(const Dims& shape) const;
  /// Joins the axes from `first` up to `end` into one.
  Expr merge(std::int64_t first, std::int64_t end) const;
  /// Replaces `axis` with axes of these extents.
  Expr split(std::int64_t axis, const Dims& extents) const;
  /// Inserts `count` axes of one element, the first of which is `axis` of the result; -1 appends them.
  Expr unsqueeze(std::int64_t axis, std::int64_t count = 1) const;
  Expr transpose(const Axes& permutation) const;
  Expr move_axis(std::int64_t from, std::int64_t to) const;
  Expr broadcast(const Dims& shape) const;
  Expr view(const Dims& shape, const Dims& strides) const;
  Expr slice(std::int64_t axis, const Dim& start, const Dim& count, std::int64_t step = 1) const;
  /// Selects one index along `axis`, and drops the axis.
  Expr at(std::int64_t axis, const Dim& position) const;
  Expr flip(std::int64_t axis) const;
  /// Negative amounts crop.
  Expr pad(const Dims& before, const Dims& after, const Term& fill) const;
  Expr pad_axis(std::int64_t axis, const Dim& before, const Dim& after, const Term& fill) const;
  Expr gather(std::int64_t axis, Expr indices) const;

  /// The reduced axes stay, with one element each.
  Expr reduce(Function function, const Axes& axes) const;
  Expr sum(const Axes& axes) const;
  Expr mean(const Axes& axes) const;
  /// Reduces the last axis and drops it.
  Expr fold(Function function) const;

 private:
  Expr with(ir::Value value) const { return {*builder_, value}; }
  Expr moved(ir::Value value) const { return with(value).as(onnx_type()); }

  ir::Builder* builder_;
  ir::Value value_;
  std::optional<ElementType> packed_type_;
};

/// An operand in a formula: an expression, or a number that takes the other operand's type.
class Term {
 public:
  Term(Expr expr) : expr_{expr} {}
  Term(double number) : number_{number} {}
  Term(const Dim& number) : dim_{number} {}

  Expr beside(const Term& other) const {
    if (expr_) return *expr_;
    return dim_ ? other.expr_.value().scalar(*dim_) : other.expr_.value().scalar(number_);
  }

 private:
  std::optional<Expr> expr_;
  std::optional<Dim> dim_;
  double number_ = 0;
};

Expr binary(Function function, const Term& a, const Term& b);
Expr operator+(const Term& a, const Term& b);
Expr operator-(const Term& a, const Term& b);
Expr operator*(const Term& a, const Term& b);
Expr operator/(const Term& a, const Term& b);
Expr operator%(const Term& a, const Term& b);
Expr operator<(const Term& a, const Term& b);
Expr operator<=(const Term& a, const Term& b);
Expr operator>(const Term& a, const Term& b);
Expr operator>=(const Term& a, const Term& b);
Expr operator&(const Term& a, const Term& b);
Expr operator|(const Term& a, const Term& b);
Expr operator-(Expr x);
Expr operator~(Expr x);
/// a * b as a term of a sum: the first operand of `+`, or the input of sum(). The two may then be fused into an FMA.
Expr product_term(const Term& a, const Term& b);
/// a * b + c, which may become an FMA. A plain `*` and `+` are never fused, so that a separate Mul and Add each round.
Expr multiply_add(const Term& a, const Term& b, const Term& c);
Expr equal(const Term& a, const Term& b);
Expr min(const Term& a, const Term& b);
Expr max(const Term& a, const Term& b);
Expr clamp(Expr x, const Term& lowest, const Term& highest);
Expr select(Expr condition, const Term& when_true, const Term& when_false);
/// Small integer and half-integer exponents become multiplications and square roots.
Expr pow(Expr x, double exponent);
Expr abs(Expr x);
Expr exp(Expr x);
Expr log(Expr x);
Expr sqrt(Expr x);
Expr tanh(Expr x);
Expr sigmoid(Expr x);

Expr concat(const std::vector<Expr>& parts, std::int64_t axis);
/// Joins along a new axis.
Expr stack(std::vector<Expr> parts, std::int64_t axis);
/// The IR's batched matmul, with `b` transposed: [B, M, K] and [B, N, K] give [B, M, N].
Expr contract(Expr a, Expr b);

/// `axis` counted from the front; throws unless it is one of `rank` axes.
std::int64_t checked_axis(std::int64_t axis, std::int64_t rank);
/// Joins two Dims or two Ints. A list in braces takes the other's type; two of them are Dims.
template <class List = Dims>
List join(List first, const List& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace reprise::lowering
