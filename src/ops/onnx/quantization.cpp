// Quantized operators. Integer matmuls and convolutions accumulate exactly, in int32.
#include "ops/common/quantization.hpp"
#include "ops/common/convolution.hpp"
#include "ops/common/matmul.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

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

Expr centred(const Call& call, std::size_t input, std::size_t zero_point, std::int64_t axis,
             ElementType sums_type = ElementType::int32) {
  const Expr x = call[input].cast(sums_type);
  return call.has(zero_point) ? x - of_matrix(call[zero_point], x, axis).cast(sums_type).broadcast(x.shape()) : x;
}

Expr integer_matmul(const Call& call) { return matmul(centred(call, 0, 2, -2), centred(call, 1, 3, -1)); }
Expr integer_conv(const Call& call) { return convolve(call, centred(call, 0, 2, 1), centred(call, 1, 3, 0), {}); }

Expr requantize(const Call& call, Expr sums, Expr first_scale, Expr second_scale) {
  const Expr scale = first_scale.wide() * second_scale.wide() / call[6].reshape({}).wide();
  return to_quantized(sums.cast(ElementType::float32) * scale.broadcast(sums.shape()), call[7].reshape({}));
}

Expr linear_matmul(const Call& call) {
  const bool has_floats = is_float8(call[0].onnx_type()) || is_float8(call[3].onnx_type());
  const ElementType type = has_floats ? ElementType::float32 : ElementType::int32;
  const Expr sums = matmul(centred(call, 0, 2, -2, type), centred(call, 3, 5, -1, type));
  return requantize(call, sums, of_matrix(call[1], call[0], -2), of_matrix(call[4], call[3], -1));
}

Expr linear_conv(const Call& call) {
  const Expr sums = convolve(call, centred(call, 0, 2, 1), centred(call, 3, 5, 0), call.given(8));
  return requantize(call, sums, call[1].reshape({}), along(call[4], sums, 1));
}

}  // namespace

Family quantization_operators() {
  static constexpr Operator kOperators[] = {
      {"ConvInteger", 10, kBytes, 4, integer_conv},
      {"DequantizeLinear", 10, "i8,i16,i32,u8,u16,i4,u4,f8", 3, dequantize},
      {"DynamicQuantizeLinear", 11, "f32", 1, quantize_dynamically},
      {"MatMulInteger", 10, kBytes, 4, integer_matmul},
      {"QLinearConv", 10, kBytes, 9, linear_conv},
      {"QLinearMatMul", 10, "i8,u8,f8", 8, linear_matmul},
      {"QuantizeLinear", 10, "f16,bf16,f32,i32,f8", 3, quantize},
  };
  return kOperators;
}

}  // namespace reprise::ops
