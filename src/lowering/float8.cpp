#include "lowering/float8.hpp"

#include <cmath>

#include "core/float8.hpp"

namespace reprise::lowering {
namespace {

constexpr int kFloatFractionBits = 23;
constexpr int kFloatBias = 127;
constexpr int kSignShift = 24;

Expr shifted_left(Expr x, int bits) { return binary(Function::shift_left, x, bits); }
Expr shifted_right(Expr x, int bits) { return binary(Function::shift_right, x, bits); }

}  // namespace

Expr from_float8(Expr x) {
  const Float8Format format{x.onnx_type()};
  const Expr bits = x.as(ElementType::uint8).cast(ElementType::uint32);
  const Expr code = bits & 0x7f;
  // In float32's fields, a subnormal number stays one, so a single scaling corrects the bias of both kinds.
  const Expr fields =
      shifted_left(code, kFloatFractionBits - format.fraction_bits) | shifted_left(bits & 0x80, kSignShift);
  const Expr finite = fields.apply(Function::bit_cast) * std::ldexp(1.0, kFloatBias - format.bias);
  if (!format.has_negative_zero) return select(equal(bits, format.nan), std::nan(""), finite);
  const Expr special = format.has_infinity ? select(equal(code, format.largest + 1), finite * kInfinity, std::nan(""))
                                           : finite.scalar(std::nan(""));
  return select(code > format.largest, special, finite);
}

Expr to_float8(Expr x, ElementType type, bool saturates) {
  if (x.onnx_type() == type && !(saturates && type == ElementType::float8e5m2)) return x;
  const Float8Format format{type};
  const Expr number = x.cast(ElementType::float32);
  const Expr bits = number.apply(Function::bit_cast);
  const Expr magnitude = bits & 0x7fffffff;
  const int dropped = kFloatFractionBits - format.fraction_bits;
  const Expr rounded = magnitude + ((1 << (dropped - 1)) - 1) + (shifted_right(magnitude, dropped) & 1);
  const Expr normal = shifted_right(rounded, dropped) - ((kFloatBias - format.bias) << format.fraction_bits);
  // Floats near this one are as far apart as the subnormal numbers, so the addition does the rounding.
  const double base = std::ldexp(1.0, 1 - format.bias + dropped);
  const Expr subnormal = (abs(number) + base).apply(Function::bit_cast) & 0xff;
  Expr code = select(abs(number) < std::ldexp(1.0, 1 - format.bias), subnormal, normal);
  const int overflow = saturates ? format.largest : format.has_infinity ? format.largest + 1 : format.nan;
  code = select(code > format.largest, overflow, code);
  const Expr with_sign = code | (shifted_right(bits, kSignShift) & 0x80);
  code = format.has_negative_zero ? with_sign : select(equal(code, 0), code, with_sign);
  // A NaN loses its sign, on which devices disagree.
  return select(number.apply(Function::is_nan), format.nan, code).cast(ElementType::uint8).as(type);
}

}  // namespace reprise::lowering
