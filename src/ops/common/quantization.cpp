#include "ops/common/quantization.hpp"

#include <algorithm>

#include "lowering/float8.hpp"
#include "ops/common/packed.hpp"

namespace reprise::ops {
namespace {

/// A scale or zero point of QuantizeLinear or DequantizeLinear.
Expr spread(const Call& call, Expr parameter, Expr x, std::int64_t axis) {
  if (!call.flag("block_size") || parameter.size() == 1) return along(parameter, x, axis);
  return by_block(parameter, x, axis, call.count("block_size"));
}

Expr parameter_of(const Call& call, std::size_t input) {
  return spread(call, call[input], call[0], call.integer("axis", 1));
}

/// Guesses whether a matmul will reduce over the first axis of this weight matrix (its K axis). Quantization blocks run
/// along K, and per-channel scales along the other axis. With a single scale, assume MatMul's [K, N].
bool is_summed_down(const Call& call) {
  if (call[0].rank() != 2) return false;
  return call[1].size() == 1 || call.flag("block_size") == (call[0].axis(call.integer("axis", 1)) == 0);
}

/// The zero point of float8 is there to give the type, and is nearly always zero.
bool has_offset(const Call& call, std::size_t input) {
  if (!call.has(input)) return false;
  if (!is_float8(call[input].onnx_type()) || !call[input].is_constant()) return true;
  return std::ranges::any_of(call.known_numbers(call[input].wide()), [](double number) { return number != 0; });
}

}  // namespace

Expr along(Expr parameter, Expr x, std::int64_t axis) {
  if (parameter.size() == 1) return parameter.reshape({});
  return parameter.reshape({x.extent(axis)}).unsqueeze(-1, x.rank() - 1 - x.axis(axis));
}

Expr to_quantized(Expr scaled, Expr zero_point, bool saturates) {
  const ElementType type = zero_point.onnx_type();
  // Subtracting the negated zero point keeps the sign of a zero.
  if (is_float8(type)) return to_float8(scaled - (0 - zero_point.wide()), type, saturates);
  Expr whole = (scaled.apply(Function::round) + zero_point.cast(scaled.type())).cast(zero_point.type());
  if (is_nibble(type)) whole = type == ElementType::int4 ? clamp(whole, -8, 7) : min(whole, 15);
  return whole.as(type);
}

Expr from_quantized(Expr codes, Expr scale, std::optional<Expr> zero_point) {
  if (codes.type() != ElementType::int8 && codes.type() != ElementType::uint8)
    invalid("quantized data is {}, but must be int8 or uint8", name_of(codes.type()));
  const auto fitted = [&](Expr x) { return (x.size() == 1 ? x.reshape({}) : x).broadcast(codes.shape()); };
  Expr centred = codes.cast(ElementType::int32);
  if (zero_point) centred = centred - fitted(zero_point->cast(ElementType::int32));
  return centred.cast(ElementType::float32) * fitted(scale.cast(ElementType::float32));
}

Expr quantize(const Call& call) {
  const ElementType precision =
      call.type("precision", is_float(call[1].type()) ? call[1].type() : ElementType::float32);
  const Expr quotient = call[0].cast(precision).wide() / parameter_of(call, 1).cast(precision).wide();
  const ElementType type = call.type("output_dtype", ElementType::uint8);
  const Expr zero_point = call.has(2) ? parameter_of(call, 2) : call.full(unpacked_type(type), {}, 0).as(type);
  return to_quantized(quotient.cast(precision).wide(), zero_point, call.flag("saturate", true));
}

Expr dequantize(const Call& call) {
  const bool is_weight = stays_packed(call[0]);
  // A matmul loads vectors along K, so store the weights with K innermost.
  const bool turned = is_weight && is_summed_down(call);
  const auto turn = [&](Expr x) { return turned && x.rank() == 2 ? x.transpose({1, 0}) : x; };
  const auto integers = [&](Expr x) {
    if (is_float8(x.onnx_type())) return (is_weight ? kept(turn(x)) : x).wide();
    return is_weight ? kept_integers(x, turned && x.rank() == 2) : x.cast(ElementType::int32);
  };
  const std::int64_t axis =
      turned && call[1].size() > 1 ? 1 - call[0].axis(call.integer("axis", 1)) : call.integer("axis", 1);
  const Expr codes = integers(call[0]);
  const Expr centred = has_offset(call, 2) ? codes - spread(call, integers(call[2]), codes, axis) : codes;
  const Expr scales = (is_weight ? kept(turn(call[1])) : call[1]).cast(ElementType::float32);
  return turn((centred.cast(ElementType::float32) * spread(call, scales, codes, axis))
                  .cast(call.type("output_dtype", call[1].type())));
}

}  // namespace reprise::ops
