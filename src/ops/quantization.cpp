// Quantised operators. Integer products are summed exactly, in int32.
#include "ops/formulas.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

constexpr ElementType kInt32 = ElementType::int32;
constexpr ElementType kFloat32 = ElementType::float32;

/// A scale or zero point, ready to broadcast against `x`: one number, or a list along `axis`.
Expr along(Expr parameter, Expr x, std::int64_t axis) {
  if (parameter.size() == 1) return parameter.reshape({});
  return parameter.reshape({x.extent(axis)}).unsqueeze(-1, x.rank() - 1 - x.axis(axis));
}

/// Repeats each element `block` times along `axis`, up to the extent of `x`.
Expr by_block(Expr parameter, Expr x, std::int64_t axis, std::int64_t block) {
  axis = x.axis(axis);
  Shape blocks = x.shape();
  blocks[axis] = ceil_div(blocks[axis], block);
  if (parameter.shape() != blocks) {
    invalid("shape {} does not hold the blocks of {} in shape {}", to_string(parameter.shape()), block,
            to_string(x.shape()));
  }
  blocks.insert(blocks.begin() + axis + 1, block);
  return parameter.unsqueeze(axis + 1).broadcast(blocks).merge(axis, axis + 2).slice(axis, 0, x.extent(axis));
}

Expr parameter_of(const Call& call, std::size_t input) {
  const std::int64_t axis = call.integer("axis", 1);
  if (!call.flag("block_size") || call[input].size() == 1) return along(call[input], call[0], axis);
  return by_block(call[input], call[0], axis, call.count("block_size"));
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

Expr dequantize(const Call& call) {
  const Expr centred = call.has(2) ? call[0].cast(kInt32) - parameter_of(call, 2).cast(kInt32) : call[0];
  return (centred.cast(kFloat32) * parameter_of(call, 1).cast(kFloat32))
      .cast(call.type("output_dtype", call[1].type()));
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

/// The first `count` numbers of `bits` bits in each row of bytes, low bits first.
Expr unpack(const Call& call, Expr bytes, std::int64_t bits, std::int64_t count) {
  const Expr shifts = (call.iota(8 / bits) * bits).cast(ElementType::uint8);
  return (binary(Function::shift_right, bytes.unsqueeze(-1), shifts) & ((1 << bits) - 1))
      .merge(1, 3)
      .slice(1, 0, count);
}

Expr matmul_n_bits(const Call& call) {
  if (call.has(4)) unsupported("the input 'g_idx'");
  const std::int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported(fmt::format("a width of {} bits", bits));
  const std::int64_t columns = call.count("N");
  const std::int64_t block = call.count("block_size");
  const std::int64_t blocks = ceil_div(call.count("K"), block);
  const auto rows = [&](std::size_t input) { return call[input].reshape({columns, call[input].size() / columns}); };
  const Expr codes = unpack(call, rows(1), bits, blocks * block).split(1, {blocks, block}).cast(kFloat32);
  Expr zero_points = call.full(kFloat32, {columns, blocks}, 1 << (bits - 1));
  if (call.has(3)) zero_points = is_float(call[3].type()) ? rows(3) : unpack(call, rows(3), bits, blocks);
  const auto per_block = [&](Expr x) { return x.cast(kFloat32).reshape({columns, blocks, 1}); };
  const Expr weights = ((codes - per_block(zero_points)) * per_block(call[2])).cast(call[0].type());
  const Expr product = matmul(call[0], weights.merge(1, 3).slice(1, 0, call.count("K")).transpose({1, 0}));
  return call.has(5) ? product + call[5].reshape({columns}) : product;
}

constexpr Operator kOperators[] = {
    {"ConvInteger", 4, integer_conv},
    {"DequantizeLinear", 3, dequantize},
    {"DynamicQuantizeLinear", 1, quantize_dynamically},
    {"MatMulInteger", 4, integer_matmul},
    {"QLinearConv", 9, linear_conv},
    {"QLinearMatMul", 8, linear_matmul},
    {"QuantizeLinear", 3, quantize},
    {"com.microsoft.DequantizeLinear", 3, dequantize},
    {"com.microsoft.MatMulNBits", 6, matmul_n_bits},
    {"com.microsoft.QuantizeLinear", 3, quantize},
};

}  // namespace

Family quantization_operators() { return kOperators; }

}  // namespace reprise::ops
