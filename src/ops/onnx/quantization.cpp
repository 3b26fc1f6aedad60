// Quantised operators. Integer products are summed exactly, in int32.
#include "ops/common/formulas.hpp"
#include "ops/common/packed.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

constexpr ElementType kInt32 = ElementType::int32;
constexpr ElementType kFloat32 = ElementType::float32;

/// A scale or zero point, ready to broadcast against `x`: one number, or a list along `axis`.
Expr along(Expr parameter, Expr x, std::int64_t axis) {
  if (parameter.size() == 1) return parameter.reshape({});
  return parameter.reshape({x.extent(axis)}).unsqueeze(-1, x.rank() - 1 - x.axis(axis));
}

/// A scale or zero point of QuantizeLinear or DequantizeLinear.
Expr spread(const Call& call, Expr parameter, Expr x, std::int64_t axis) {
  if (!call.flag("block_size") || parameter.size() == 1) return along(parameter, x, axis);
  return by_block(parameter, x, axis, call.count("block_size"));
}

Expr parameter_of(const Call& call, std::size_t input) {
  return spread(call, call[input], call[0], call.integer("axis", 1));
}

/// The cast saturates.
Expr to_quantized(Expr scaled, Expr zero_point) {
  const ElementType type = zero_point.onnx_type();
  Expr whole = (scaled.apply(Function::round) + zero_point.cast(scaled.type())).cast(zero_point.type());
  if (is_nibble(type)) whole = type == ElementType::int4 ? clamp(whole, -8, 7) : min(whole, 15);
  return whole.as(type);
}

Expr quantize(const Call& call) {
  const ElementType precision = call.type("precision", is_float(call[1].type()) ? call[1].type() : kFloat32);
  const Expr quotient = call[0].cast(precision).wide() / parameter_of(call, 1).cast(precision).wide();
  const ElementType type = call.type("output_dtype", ElementType::uint8);
  const Expr zero_point = call.has(2) ? parameter_of(call, 2) : call.full(unpacked_type(type), {}, 0).as(type);
  return to_quantized(quotient.cast(precision).wide(), zero_point);
}

/// Whether a product will sum over the first axis of this matrix. Blocks run along that axis, and a list of scales
/// along the other. With one scale, MatMul's order is the likelier.
bool is_summed_down(const Call& call) {
  if (call[0].rank() != 2) return false;
  return call[1].size() == 1 || call.flag("block_size") == (call[0].axis(call.integer("axis", 1)) == 0);
}

Expr dequantize(const Call& call) {
  // Small weights and int32 biases save nothing by staying as they are.
  constexpr std::int64_t kSmall = 1024;
  const bool is_weight = call[0].is_constant() && call[0].size() > kSmall && bytes_of(call[0].type()) < 4;
  // A product loads runs along the axis that it sums over.
  const bool turned = is_weight && is_summed_down(call);
  const auto turn = [&](Expr x) { return turned && x.rank() == 2 ? x.transpose({1, 0}) : x; };
  const auto integers = [&](Expr x) { return is_weight ? kept_integers(x, turned && x.rank() == 2) : x.cast(kInt32); };
  const std::int64_t axis =
      turned && call[1].size() > 1 ? 1 - call[0].axis(call.integer("axis", 1)) : call.integer("axis", 1);
  const Expr codes = integers(call[0]);
  const Expr centred = call.has(2) ? codes - spread(call, integers(call[2]), codes, axis) : codes;
  const Expr scales = (is_weight ? kept(turn(call[1])) : call[1]).cast(kFloat32);
  return turn(
      (centred.cast(kFloat32) * spread(call, scales, codes, axis)).cast(call.type("output_dtype", call[1].type())));
}

Results quantize_dynamically(const Call& call) {
  const Expr all = call[0].merge(0, call[0].rank());
  const Expr lowest = min(all.fold(Function::min), 0);
  const Expr range = max(all.fold(Function::max), 0) - lowest;
  const Expr scale = select(equal(range, 0), 1, range / 255);
  const Expr zero_point = (-lowest / scale).apply(Function::round).cast(ElementType::uint8);
  return {to_quantized(call[0] / scale, zero_point), scale, zero_point};
}

/// A matrix's scale or zero point: as along(), or with the matrix's own rank.
Expr of_matrix(Expr parameter, Expr matrix, std::int64_t axis) {
  return parameter.rank() > 1 && parameter.size() > 1 ? parameter : along(parameter, matrix, axis);
}

Expr centred(const Call& call, std::size_t input, std::size_t zero_point, std::int64_t axis) {
  const Expr x = call[input].cast(kInt32);
  return call.has(zero_point) ? x - of_matrix(call[zero_point], x, axis).cast(kInt32).broadcast(x.shape()) : x;
}

Expr integer_matmul(const Call& call) { return matmul(centred(call, 0, 2, -2), centred(call, 1, 3, -1)); }
Expr integer_conv(const Call& call) { return convolve(call, centred(call, 0, 2, 1), centred(call, 1, 3, 0), {}); }

Expr requantize(const Call& call, Expr sums, Expr first_scale, Expr second_scale) {
  const Expr scale = first_scale.wide() * second_scale.wide() / call[6].reshape({}).wide();
  return to_quantized(sums.cast(kFloat32) * scale.broadcast(sums.shape()), call[7].reshape({}));
}

Expr linear_matmul(const Call& call) {
  const Expr sums = matmul(centred(call, 0, 2, -2), centred(call, 3, 5, -1));
  return requantize(call, sums, of_matrix(call[1], call[0], -2), of_matrix(call[4], call[3], -1));
}

Expr linear_conv(const Call& call) {
  const Expr sums = convolve(call, centred(call, 0, 2, 1), centred(call, 3, 5, 0),
                             call.has(8) ? std::optional{call[8]} : std::nullopt);
  return requantize(call, sums, call[1].reshape({}), along(call[4], sums, 1));
}

void check_packing(const Call& call) {
  if (call.flag("weight_prepacked")) unsupported("the layout that 'weight_prepacked' names");
  bit_width(call, "bits", 4);
}

Expr matmul_n_bits(const Call& call) {
  const Shape shape{call.count("N"), call.count("K")};
  const auto given = [&](std::size_t input) { return call.has(input) ? std::optional{call[input]} : std::nullopt; };
  const Shape result = join(call[0].extents(0, call[0].rank() - 1), {shape[0]});
  // Empty weights stand for a projection that is left out.
  if (call[1].size() == 0) return (call.has(5) ? call[5] : call[0].scalar(0)).broadcast(result);
  const BlockRows matrix{
      {1, shape[0]}, shape[1], bit_width(call, "bits", 4), call.count("block_size"), call[1], call[2], given(3),
      given(5),      given(4)};
  return multiply(call[0].merge(0, call[0].rank() - 1).unsqueeze(0), matrix).reshape(result);
}

/// Unlike Gather, it gives zeros for an index out of range.
Expr gather_quantized(const Call& call) {
  const bool in_bytes = call[0].onnx_type() == ElementType::uint8;
  const std::int64_t bits = in_bytes ? bit_width(call, "bits", 4) : 4;
  const auto integers = [&](Expr x) { return in_bytes ? unpack_bits(x, bits) : kept_integers(x); };
  const Expr codes = integers(call[0]);
  const Expr scales = kept(call[2]).cast(kFloat32);
  const auto blocked = [&](Expr x) {
    return by_block(x, codes, call.integer("quantize_axis", 1), call.count("block_size", 128));
  };
  const Expr middle = call.has(3) ? blocked(integers(call[3]).slice(-1, 0, scales.extent(-1)))
                                  : codes.scalar(in_bytes ? 1 << (bits - 1) : 0);
  const Expr table = ((codes - middle).cast(kFloat32) * blocked(scales)).cast(call[2].type());
  const std::int64_t axis = table.axis(call.integer("gather_axis", 0));
  const Expr indices = call[1].cast(ElementType::int64);
  const Expr is_inside = (indices >= -table.extent(axis)) & (indices < table.extent(axis));
  return select(is_inside.unsqueeze(-1, table.rank() - 1 - axis), table.gather(axis, select(is_inside, indices, 0)), 0);
}

constexpr Operator kOperators[] = {
    {"ConvInteger", 10, kBytes, 4, integer_conv},
    {"DequantizeLinear", 10, "i8,i16,i32,u8,u16,i4,u4", 3, dequantize},
    {"DynamicQuantizeLinear", 11, "f32", 1, quantize_dynamically},
    {"MatMulInteger", 10, kBytes, 4, integer_matmul},
    {"QLinearConv", 10, kBytes, 9, linear_conv},
    {"QLinearMatMul", 10, kBytes, 8, linear_matmul},
    {"QuantizeLinear", 10, "f16,bf16,f32,i32", 3, quantize},
    {"com.microsoft.DequantizeLinear", 1, "i8,i16,i32,u8,u16,i4,u4", 3, dequantize},
    {"com.microsoft.GatherBlockQuantized", 1, kNarrowFloats, 4, gather_quantized, check_packing},
    {"com.microsoft.MatMulNBits", 1, kNarrowFloats, 6, matmul_n_bits, check_packing},
    {"com.microsoft.QuantizeLinear", 1, "f16,f32", 3, quantize},
};

}  // namespace

Family quantization_operators() { return kOperators; }

}  // namespace reprise::ops
