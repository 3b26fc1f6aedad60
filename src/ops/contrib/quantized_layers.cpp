// com.microsoft's layers with 8-bit weights. Where a float operator gets dequantized operands, the compiler multiplies
// their codes.
#include "ops/common/activations.hpp"
#include "ops/common/matmul.hpp"
#include "ops/common/packed.hpp"
#include "ops/common/quantization.hpp"
#include "ops/families.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

Expr quantized_gemm(const Call& call) {
  const auto matrix = [&](std::size_t input, std::string_view transposed) {
    return call.flag(transposed) ? call.ranked(input, 2).transpose({1, 0}) : call.ranked(input, 2);
  };
  Expr sums =
      lower_as("MatMulInteger", call, {matrix(0, "transA"), matrix(3, "transB"), call.given(2), call.given(5)})[0];
  if (call.has(6)) sums = sums + call[6].broadcast(sums.shape());
  const Expr scale = scaled(call[1].reshape({}), call.number("alpha", 1)) * along(call[4], sums, 1);
  if (!call.has(7)) return sums.cast(ElementType::float32) * scale;
  return to_quantized(sums.cast(ElementType::float32) * (scale / call[7].reshape({})), call[8].reshape({}));
}

/// The optimiser makes this from any product of two scales, so they only have to broadcast against the result.
Expr matmul_integer_to_float(const Call& call) {
  const Expr sums = lower_as("MatMulInteger", call, {call[0], call[1], call.given(4), call.given(5)})[0];
  const Expr scale = call[2].wide() * call[3].wide();
  const Expr y = sums.cast(ElementType::float32) * (scale.size() == 1 ? scale.reshape({}) : scale);
  return (call.has(6) ? y + call[6].wide().broadcast(y.shape()) : y).cast(call[2].type());
}

Expr dynamic_quantize_matmul(const Call& call) {
  const Results a = lower_as("DynamicQuantizeLinear", call, {call[0]});
  return matmul_integer_to_float(call.with_inputs({a[0], call[1], a[1], call[2], a[2], call.given(3), call.given(4)}));
}

void check_quantized_attention(const Call& call) {
  if (call.flag("past_present_share_buffer")) unsupported("'past_present_share_buffer' with quantized weights");
}

Results quantized_attention(const Call& call) {
  const ElementType type = call[3].type();
  const Expr x = from_quantized(call[0], call[3].reshape({}), call.given(6)).cast(type);
  const Expr weights = from_quantized(call.ranked(1, 2), call[4], call.given(7)).cast(type);
  return lower_as("com.microsoft.Attention", call, {x, weights, call.given(2), call.given(5), call.given(8)});
}

Results quantized_embed_norm(const Call& call) {
  // Inputs 2 to 6 are three tables, then the norm's scale and bias. Only the rows that are looked up are dequantized.
  const auto restored = [&](std::size_t input) -> std::optional<Expr> {
    if (!call.has(input)) return std::nullopt;
    return from_quantized(input < 5 ? kept(call[input]) : call[input], call[input + 6], call.given(input + 11));
  };
  return lower_as(
      "com.microsoft.EmbedLayerNormalization", call,
      {call[0], call.given(1), restored(2), restored(3), restored(4), restored(5), restored(6), call.given(7)});
}

/// Weights [directions, inputs, rows] as LSTM takes them. Each direction or each row has a scale and a zero point.
Expr lstm_weights(const Call& call, std::size_t input, std::size_t scale) {
  const Expr codes = call.ranked(input, 3).move_axis(1, 2);
  const Dims rows = codes.extents(0, 2);
  const auto for_each_row = [&](Expr x) {
    const Expr table = (x.rank() == 1 ? x.unsqueeze(1) : x).broadcast(rows);
    return table.apply(Function::copy).merge(0, 2).unsqueeze(1);
  };
  return from_quantized(codes.merge(0, 2), for_each_row(call[scale]), for_each_row(call[scale + 1])).split(0, rows);
}

/// The input is quantized as in ONNX Runtime. The hidden state is not: there its range is that of as many sequences as
/// one thread takes, so no result is the defined one.
Results dynamic_quantize_lstm(const Call& call) {
  Expr x = call.ranked(0, 3);
  // Steps that no sequence reaches do not widen the range.
  if (call.has(4)) x = select(x.positions(0) < call[4].cast(ElementType::int64).fold(Function::max), x, 0);
  const Results parts = lower_as("DynamicQuantizeLinear", call, {x});
  return lower_as("LSTM", call,
                  {from_quantized(parts[0], parts[1], parts[2]), lstm_weights(call, 1, 8), lstm_weights(call, 2, 10),
                   call.given(3), call.given(4), call.given(5), call.given(6), call.given(7)});
}

}  // namespace

Family quantized_layer_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.DynamicQuantizeLSTM", 1, "f32", 12, dynamic_quantize_lstm, check_activations},
      {"com.microsoft.DynamicQuantizeMatMul", 1, "f32", 5, dynamic_quantize_matmul},
      {"com.microsoft.MatMulIntegerToFloat", 1, kBytes, 7, matmul_integer_to_float},
      {"com.microsoft.QAttention", 1, kBytes, 9, quantized_attention, check_quantized_attention},
      {"com.microsoft.QEmbedLayerNormalization", 1, kBytes, 18, quantized_embed_norm},
      {"com.microsoft.QGemm", 1, kBytes, 9, quantized_gemm},
  };
  return kOperators;
}

}  // namespace reprise::ops
