// ONNX has no atan2. PyTorch's exporters write it as
//   a = Atan(y / x);  Where(x < 0, Where(y > 0, a + pi, a - pi), a)
#include <cmath>
#include <numbers>

#include "ops/formulas.hpp"

namespace reprise::ops {
namespace {

using Found = std::optional<Expr>;

/// Operand `i` of what is under the views of `x`, if that is a map of `function`.
Found operand_of(Found x, Function function, std::size_t i) {
  if (!x) return std::nullopt;
  const ir::Node& node = x->builder()[ir::under_views(x->builder().program(), x->value())];
  return node.op == ir::Op::map && node.function == function ? Found{{x->builder(), node.operands[i]}} : std::nullopt;
}

/// The one-element constant that `x` repeats, if it is `number` to within its type's rounding.
Found constant_near(const Call& call, Found x, double number) {
  if (!x) return std::nullopt;
  const Expr source{x->builder(), ir::under_views(x->builder().program(), x->value())};
  if (!source.is_constant() || source.size() != 1) return std::nullopt;
  const double tolerance = is_half(source.type()) ? 0x1p-8 : 0x1p-22;
  return std::abs(call.known_numbers(source)[0] - number) <= tolerance * number ? Found{source} : std::nullopt;
}

}  // namespace

std::optional<Expr> as_atan2(const Call& call, Expr chosen) {
  const Found angle = operand_of(chosen, Function::select, 2);
  const Found slope = operand_of(angle, Function::atan, 0);
  const Found y = operand_of(slope, Function::div, 0);
  const Found x = operand_of(slope, Function::div, 1);
  if (!angle || !y || !x || x->shape() != chosen.shape()) return std::nullopt;
  const Found turned = operand_of(chosen, Function::select, 1);
  const Found left = constant_near(call, operand_of(operand_of(chosen, Function::select, 0), Function::less, 1), 0);
  const Found pi =
      constant_near(call, operand_of(operand_of(turned, Function::select, 2), Function::sub, 1), std::numbers::pi);
  // The builder shares equal nodes, so writing the spelling again from these parts checks all the rest.
  for (const Function above : {Function::less, Function::less_equal}) {
    const Found level = constant_near(call, operand_of(operand_of(turned, Function::select, 0), above, 0), 0);
    if (!left || !pi || !level || left->type() != x->type() || level->type() != x->type()) continue;
    const Expr plain = (*y / *x).apply(Function::atan);
    const Expr spelt = select(*x < *left, select(binary(above, *level, *y), plain + *pi, plain - *pi), plain);
    if (spelt.value() == chosen.value()) return binary(Function::atan2, *y, *x);
  }
  return std::nullopt;
}

}  // namespace reprise::ops
