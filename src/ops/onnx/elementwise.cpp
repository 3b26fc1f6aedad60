// Arithmetic, logic and conversions.
#include <algorithm>

#include "lowering/float8.hpp"
#include "ops/common/packed.hpp"
#include "ops/common/provenance.hpp"
#include "ops/families.hpp"
#include "ops/onnx/atan2.hpp"

namespace reprise::ops {
namespace {

template <Function kFunction>
Expr of_one(const Call& call) {
  return call[0].apply(kFunction);
}

/// Before operator set 7 the second operand could be aligned at `axis`, not at the end.
Expr second(const Call& call) {
  if (call.opset() >= 7 || !call.flag("broadcast") || !call.has("axis")) return call[1];
  return call[1].unsqueeze(-1, call[0].rank() - call[0].axis(call.integer("axis")) - call[1].rank());
}

template <Function kFunction>
Expr of_two(const Call& call) {
  return binary(kFunction, call[0], second(call));
}

Expr total(const Call& call) {
  Expr result = call[0].wide();
  for (const Expr x : call.inputs(1)) result = result + x.wide();
  return result;
}

Expr extreme(const Call& call, Function function) {
  Expr result = call[0];
  for (const Expr x : call.inputs(1)) result = binary(function, result, x);
  return result;
}

Expr power(const Call& call) {
  const Expr base = call[0];
  const Expr exponent = second(call);
  if (is_float(base.type()) && exponent.is_constant() && exponent.size() == 1) {
    // Squares and cubes stay in a 16-bit type. With no cast back they are not rounded, so they cannot overflow on their
    // way into a variance.
    const double number = call.known_numbers(exponent)[0];
    const Expr result = pow(number == 2 || number == 3 ? base : base.wide(), number).cast(base.type());
    return result.broadcast(ir::broadcast_shapes(base.shape(), exponent.shape()));
  }
  // Compute in a type that preserves the exponent's fraction and range, whatever the base's type.
  const Expr x = is_float(base.type()) || is_float(exponent.type()) ? base.real() : base.cast(ElementType::int64);
  return binary(Function::pow, x, exponent.cast(x.type())).cast(base.type());
}

Expr modulo(const Call& call) {
  const Expr divisor = call[1];
  const Expr rest = call[0] % divisor;
  if (call.flag("fmod")) return rest;
  // In shape arithmetic, a test of the remainder's sign would tie the plan to whether it is zero.
  if (rest.type() == ElementType::int64 && divisor.is_constant() && divisor.size() == 1 && follows_shapes(rest)) {
    const std::int64_t number = call.known_integer(divisor);
    if (number > 0 && number <= kMaxElements) return (rest + divisor) % divisor;
  }
  const Expr floored = select(binary(Function::bit_xor, rest < 0, divisor < 0), rest + divisor, rest);
  // A float remainder of zero takes the divisor's sign too.
  return select(equal(rest, 0), divisor.apply(Function::sign) * 0, floored);
}

Expr is_infinite(const Call& call) {
  const Expr x = call[0].wide();
  Expr result = call.full(ElementType::boolean, x.shape(), 0);
  if (call.flag("detect_positive", true)) result = result | equal(x, kInfinity);
  if (call.flag("detect_negative", true)) result = result | equal(x, -kInfinity);
  return result;
}

Expr clip(const Call& call) {
  Expr x = call[0];
  if (call.has("min")) x = max(x, call.number("min"));
  if (call.has(1)) x = max(x, call[1].reshape({}));
  if (call.has("max")) x = min(x, call.number("max"));
  if (call.has(2)) x = min(x, call[2].reshape({}));
  return x;
}

Expr shift(const Call& call) {
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  const Function function = left ? Function::shift_left : Function::shift_right;
  constexpr ElementType kUnsigned[] = {ElementType::uint8, ElementType::uint16, ElementType::uint32,
                                       ElementType::uint64};
  const Expr x = call[0];
  if (is_float(x.type()) || std::ranges::count(kUnsigned, x.type()) > 0) {
    return binary(function, x, call[1]);
  }
  const auto shifted = [&](Expr bits) {
    const Expr amount = call[1].cast(ElementType::uint64);
    return binary(function, bits.cast(ElementType::uint64), amount).cast(x.type());
  };
  return left ? shifted(x) : select(x < 0, ~shifted(~x), shifted(x));
}

/// A constant condition that is the same everywhere is dropped. Exporters leave such masks in attention, where loading
/// one would cost more than the rest of the logits.
Expr where(const Call& call) {
  const Expr chosen = select(call[0], call[1], call[2]);
  if (const std::optional<Expr> angle = as_atan2(call, chosen)) return *angle;
  // A constant that is broadcast to a symbolic shape is not constant itself.
  const Expr source = call[0].is_constant() ? call[0] : under_views(call[0]);
  if (!source.is_constant() || source.size() > 1 << 20 || chosen.size() == 0) return chosen;
  const Tensor condition = call.known(source);
  const std::span<const bool> flags = condition.values<bool>();
  return std::ranges::find(flags, !flags[0]) == flags.end() ? call[flags[0] ? 1 : 2].broadcast(chosen.shape()) : chosen;
}

Expr converted(const Call& call, ElementType type) {
  if (is_float8(type)) return to_float8(call[0], type, call.flag("saturate", true));
  // Folding the cast would store the weights wide. A matrix is taken for MatMul's [K, N], and stored with K innermost.
  if (is_float8(call[0].onnx_type()) && stays_packed(call[0])) {
    return call[0].rank() == 2 ? kept(call[0].transpose({1, 0})).cast(type).transpose({1, 0})
                               : kept(call[0]).cast(type);
  }
  return call[0].cast(type);
}

AnyValues identity(const Call& call) { return {call.any(0)}; }

}  // namespace

Family elementwise_operators() {
  static constexpr Operator kOperators[] = {
      {"Abs", 6, kNumbers, 1, of_one<Function::abs>},
      {"Acos", 7, kFloats, 1, of_one<Function::acos>},
      {"Acosh", 9, kFloats, 1, of_one<Function::acosh>},
      {"Add", 7, kNumbers, 2, of_two<Function::add>},
      {"And", 7, kBool, 2, of_two<Function::bit_and>},
      {"Asin", 7, kFloats, 1, of_one<Function::asin>},
      {"Asinh", 9, kFloats, 1, of_one<Function::asinh>},
      {"Atan", 7, kFloats, 1, of_one<Function::atan>},
      {"Atanh", 9, kFloats, 1, of_one<Function::atanh>},
      {"BitShift", 11, kIntegers, 2, shift},
      {"BitwiseAnd", 18, kIntegers, 2, of_two<Function::bit_and>},
      {"BitwiseNot", 18, kIntegers, 1, of_one<Function::bit_not>},
      {"BitwiseOr", 18, kIntegers, 2, of_two<Function::bit_or>},
      {"BitwiseXor", 18, kIntegers, 2, of_two<Function::bit_xor>},
      {"Cast", 6, kAllAndPacked, 1, [](const Call& call) { return converted(call, call.type("to")); }},
      {"CastLike", 15, kAllAndPacked, 2, [](const Call& call) { return converted(call, call[1].onnx_type()); }},
      {"Ceil", 6, kFloats, 1, of_one<Function::ceil>},
      {"Clip", 6, kNumbers, 3, clip},
      {"Cos", 7, kFloats, 1, of_one<Function::cos>},
      {"Cosh", 9, kFloats, 1, of_one<Function::cosh>},
      {"Div", 7, kNumbers, 2, of_two<Function::div>},
      {"Equal", 7, kAll, 2, of_two<Function::equal>},
      {"Erf", 9, kFloats, 1,
       [](const Call& call) {
         return (is_float(call[0].type()) ? call[0] : call[0].real()).apply(Function::erf).cast(call[0].type());
       }},
      {"Exp", 6, kFloats, 1, of_one<Function::exp>},
      {"Expm1", 29, kFloats, 1, of_one<Function::expm1>},
      {"Floor", 6, kFloats, 1, of_one<Function::floor>},
      {"Greater", 7, kNumbers, 2, [](const Call& call) { return call[0] > second(call); }},
      {"GreaterOrEqual", 12, kNumbers, 2, [](const Call& call) { return call[0] >= call[1]; }},
      {"Identity", 1, kAllAndPacked, 1, identity},
      {"IsInf", 10, "f16,bf16,f32,f64,f8", 1, is_infinite},
      {"IsNaN", 9, "f16,bf16,f32,f64,f8", 1, [](const Call& call) { return call[0].wide().apply(Function::is_nan); }},
      {"Less", 7, kNumbers, 2, of_two<Function::less>},
      {"LessOrEqual", 12, kNumbers, 2, of_two<Function::less_equal>},
      {"Log", 6, kFloats, 1, of_one<Function::log>},
      {"Log1p", 29, kFloats, 1, of_one<Function::log1p>},
      {"Max", 6, kNumbers, kVariadic, [](const Call& call) { return extreme(call, Function::max); }},
      {"Mean", 6, kFloats, kVariadic,
       [](const Call& call) { return (total(call) / call.input_count()).cast(call[0].type()); }},
      {"MemcpyFromHost", 1, kAll, 1, identity},
      {"MemcpyToHost", 1, kAll, 1, identity},
      {"Min", 6, kNumbers, kVariadic, [](const Call& call) { return extreme(call, Function::min); }},
      {"Mod", 10, kNumbers, 2, modulo},
      {"Mul", 7, kNumbers, 2, of_two<Function::mul>},
      {"Neg", 6, kSigned, 1, of_one<Function::neg>},
      {"Not", 1, kBool, 1, of_one<Function::bit_not>},
      {"Or", 7, kBool, 2, of_two<Function::bit_or>},
      {"Pow", 7, "f16,bf16,f32,f64,i32,i64", 2, power},
      {"Reciprocal", 6, kFloats, 1, [](const Call& call) { return 1 / call[0]; }},
      {"Round", 11, kFloats, 1, of_one<Function::round>},
      {"Sign", 9, kNumbers, 1, of_one<Function::sign>},
      {"Sin", 7, kFloats, 1, of_one<Function::sin>},
      {"Sinh", 9, kFloats, 1, of_one<Function::sinh>},
      {"Sqrt", 6, kFloats, 1, of_one<Function::sqrt>},
      {"Sub", 7, kNumbers, 2, of_two<Function::sub>},
      {"Sum", 6, kFloats, kVariadic, [](const Call& call) { return total(call).cast(call[0].type()); }},
      {"Tan", 7, kFloats, 1, of_one<Function::tan>},
      {"Where", 9, kAll, 3, where},
      {"Xor", 7, kBool, 2, of_two<Function::bit_xor>},
  };
  return kOperators;
}

}  // namespace reprise::ops
