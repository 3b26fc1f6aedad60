// ONNX has no atan2. PyTorch's exporters write it as
//   a = Atan(y / x);  Where(x < 0, Where(y > 0, a + pi, a - pi), a)
#include "ops/onnx/atan2.hpp"

#include <cmath>
#include <numbers>

#include "ops/common/provenance.hpp"

namespace reprise::ops {
namespace {

using Found = std::optional<Expr>;

/// Looks through the views of `x`. If the node beneath is a map of `function`, returns its operand `i`.
Found operand_of(Found x, Function function, std::size_t i) {
  if (!x) return std::nullopt;
  const ir::Node& node = x->builder()[under_views(*x).value()];
  return node.op == ir::Op::map && node.function == function ? Found{{x->builder(), node.operands[i]}} : std::nullopt;
}

/// If `x` is a broadcast scalar constant that equals `number` to within its type's rounding, returns that scalar.
Found constant_near(const Call& call, Found x, double number) {
  if (!x) return std::nullopt;
  const Expr source = under_views(*x);
  if (!source.is_constant() || source.size() != 1) return std::nullopt;
  const double tolerance = is_half(source.type()) ? 0x1p-8 : 0x1p-22;
  return std::abs(call.known_numbers(source)[0] - number) <= tolerance * number ? Found{source} : std::nullopt;
}

/// Whether `test` is a comparison of `x` (as operand `i`) with zero, with nothing but broadcasting applied to it.
bool compares_with_zero(const Call& call, Expr test, Function function, std::size_t i, Expr x) {
  const Found compared = operand_of(test, function, i);
  if (!compared || !constant_near(call, operand_of(test, function, 1 - i), 0) || compared->rank() > x.rank())
    return false;
  for (std::int64_t axis = -compared->rank(); axis < 0; ++axis) {
    if (!is_same(compared->extent(axis), 1) && !is_same(compared->extent(axis), x.extent(axis))) return false;
  }
  return compared->broadcast(x.shape()).value() == x.value() &&
         under_views(test).broadcast(x.shape()).value() == test.value();
}

}  // namespace

std::optional<Expr> as_atan2(const Call& call, Expr chosen) {
  const Found slope = operand_of(operand_of(chosen, Function::select, 2), Function::atan, 0);
  const Found y = operand_of(slope, Function::div, 0);
  const Found x = operand_of(slope, Function::div, 1);
  if (!y || !x || sizes_of(x->shape()) != sizes_of(chosen.shape())) return std::nullopt;
  const Found is_left = operand_of(chosen, Function::select, 0);
  const Found turned = operand_of(chosen, Function::select, 1);
  const Found is_above = operand_of(turned, Function::select, 0);
  const Found pi =
      constant_near(call, operand_of(operand_of(turned, Function::select, 2), Function::sub, 1), std::numbers::pi);
  if (!is_left || !is_above || !pi || !compares_with_zero(call, *is_left, Function::less, 0, *x) ||
      !(compares_with_zero(call, *is_above, Function::less, 1, *y) ||
        compares_with_zero(call, *is_above, Function::less_equal, 1, *y))) {
    return std::nullopt;
  }
  // The builder reuses equal nodes, so rebuilding the pattern from these parts gives `chosen` only if the rest matches
  // too.
  const Expr plain = (*y / *x).apply(Function::atan);
  const Expr spelt = select(*is_left, select(*is_above, plain + *pi, plain - *pi), plain);
  return spelt.value() == chosen.value() ? Found{binary(Function::atan2, *y, *x)} : std::nullopt;
}

}  // namespace reprise::ops
