#include <algorithm>
#include <bit>

#include "ops/common/indexing.hpp"
#include "ops/common/scan.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr drop_axes(const Call& call, Expr kept, const Axes& axes) {
  if (call.flag("keepdims", true)) return kept;
  Dims to;
  for (const std::int64_t axis : kept.axes_from(0)) {
    if (std::ranges::count(axes, axis) == 0) to.push_back(kept.extent(axis));
  }
  return kept.reshape(to);
}

template <Expr (*kFormula)(Expr, const Axes&)>
Expr reduction(const Call& call) {
  const Expr x = call[0];
  Axes axes = x.axes(call.list("axes", 1).value_or(Axes{}));
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = x.axes_from(0);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return drop_axes(call, kFormula(x, axes).cast(x.type()), axes);
}

Expr largest(Expr x, const Axes& axes) { return x.reduce(Function::max, axes); }
Expr smallest(Expr x, const Axes& axes) { return x.reduce(Function::min, axes); }
Expr product(Expr x, const Axes& axes) { return x.wide().reduce(Function::mul, axes); }
Expr sum(Expr x, const Axes& axes) { return x.sum(axes); }
Expr sum_of_squares(Expr x, const Axes& axes) { return sum(product_term(x.wide(), x.wide()), axes); }
Expr norm_1(Expr x, const Axes& axes) { return sum(abs(x), axes); }
Expr norm_2(Expr x, const Axes& axes) { return sqrt(sum_of_squares(x.real(), axes)); }
Expr log_sum(Expr x, const Axes& axes) { return log(sum(x.real(), axes)); }

Expr mean(Expr x, const Axes& axes) {
  Dim elements = 1;
  for (const std::int64_t axis : axes) elements *= x.extent(axis);
  const std::uint64_t count = elements.is_fixed() ? elements.pin() : 0;
  const bool count_is_exact = count > 1 && count <= 1 << 14 && count >> std::countr_zero(count) < 256;
  if (is_half(x.type()) && !x.is_constant() && count_is_exact) {
    // Stay in the 16-bit type: with no cast back, a variance is not rounded inside its norm's kernel. Scaling each term
    // by a power of two is exact, and keeps the sum in range if it is stored.
    const double scale = 1 / static_cast<double>(std::bit_ceil(count));
    return product_term(x, scale).sum(axes) / (static_cast<double>(count) * scale);
  }
  const bool may_overflow = !is_float(x.type()) && bytes_of(x.type()) < 8;
  return (may_overflow ? x.cast(ElementType::int64) : x.wide()).mean(axes);
}

Expr log_sum_exp(Expr x, const Axes& axes) {
  const Expr top = largest(x.real(), axes);
  const Expr shift = select(abs(top) < kInfinity, top, 0);
  return log(exp(x.real() - shift).sum(axes)) + shift;
}

template <Function kExtreme>
Expr argument(const Call& call) {
  const std::int64_t axis = call[0].axis(call.integer("axis", 0));
  return drop_axes(call, position_of(kExtreme, call[0], axis, call.flag("select_last_index")), {axis});
}

template <Function kFunction>
Expr cumulative(const Call& call) {
  const std::int64_t axis = call[0].axis(call.known_integer(call[1]));
  if (call[0].size() == 0) return call[0];
  Expr x = call[0].wide().merge(axis + 1, call[0].rank()).merge(0, axis);
  if (call.flag("reverse")) x = x.flip(1);
  if (call.flag("exclusive")) x = x.pad_axis(1, 1, -1, call.constant(ir::identity_of(kFunction, x.type())));
  x = scan(kFunction, x).cast(call[0].type());
  return (call.flag("reverse") ? x.flip(1) : x).reshape(call[0].shape());
}

}  // namespace

Family reduction_operators() {
  static constexpr Operator kOperators[] = {
      {"ArgMax", 1, kNumbers, 1, argument<Function::max>},
      {"ArgMin", 1, kNumbers, 1, argument<Function::min>},
      {"CumProd", 26, kWideNumbers, 2, cumulative<Function::mul>},
      {"CumSum", 11, kWideNumbers, 2, cumulative<Function::add>},
      {"ReduceL1", 1, kWideNumbers, 2, reduction<norm_1>},
      {"ReduceL2", 1, kWideNumbers, 2, reduction<norm_2>},
      {"ReduceLogSum", 1, kFloats, 2, reduction<log_sum>},
      {"ReduceLogSumExp", 1, kFloats, 2, reduction<log_sum_exp>},
      {"ReduceMax", 1, "f16,bf16,f32,f64,i8,i32,i64,u8,u32,u64,bool", 2, reduction<largest>},
      {"ReduceMean", 1, kWideNumbers, 2, reduction<mean>},
      {"ReduceMin", 1, "f16,bf16,f32,f64,i8,i32,i64,u8,u32,u64,bool", 2, reduction<smallest>},
      {"ReduceProd", 1, kWideNumbers, 2, reduction<product>},
      {"ReduceSum", 1, kWideNumbers, 2, reduction<sum>},
      {"ReduceSumSquare", 1, kWideNumbers, 2, reduction<sum_of_squares>},
  };
  return kOperators;
}

}  // namespace reprise::ops
