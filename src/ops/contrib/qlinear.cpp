// com.microsoft's operators from 8-bit codes to 8-bit codes. A tensor comes as three inputs: codes, scale, zero point.
//
// Only ONNX Runtime's CPU kernels define how these round. Ties are common, and a code that is one off spreads through
// later layers, so each formula has its steps in that kernel's order.
#include "ops/common/activations.hpp"
#include "ops/common/quantization.hpp"
#include "ops/common/window.hpp"
#include "ops/families.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

/// The scale that is the node's input `input`, and the zero point after it. By default that is 0 in the type of
/// `codes`.
struct Encoding {
  Encoding(const Call& call, std::size_t input, Expr codes)
      : scale{call[input].reshape({}).cast(ElementType::float32)},
        zero_point{call.has(input + 1) ? call[input + 1].reshape({}) : codes.scalar(0)} {}

  Expr zero() const { return zero_point.cast(ElementType::float32); }
  Expr values(Expr codes) const { return from_quantized(codes, scale, zero_point); }
  /// In units of the scale.
  Expr steps(Expr codes) const { return from_quantized(codes, scale.scalar(1), zero_point); }
  Expr codes(Expr values) const { return to_quantized(values / scale, zero_point); }
  /// Rounds a number that already includes the zero point. A tie then goes to the even code.
  Expr nearest(Expr code) const { return code.apply(Function::round).cast(zero_point.type()); }

  Expr scale;
  Expr zero_point;
};

Expr qlinear_add(const Call& call) {
  const Encoding a{call, 1, call[0]};
  const Encoding b{call, 4, call[3]};
  const Encoding sum{call, 6, call[0]};
  const Expr first = a.scale / sum.scale;
  const Expr second = b.scale / sum.scale;
  const Expr offset = sum.zero() - (first * a.zero() + second * b.zero());
  const auto code = [&](std::size_t input) { return from_quantized(call[input], first.scalar(1)); };
  return sum.nearest(multiply_add(code(0), first, multiply_add(code(3), second, offset)));
}

Expr qlinear_mul(const Call& call) {
  const Encoding a{call, 1, call[0]};
  const Encoding b{call, 4, call[3]};
  const Encoding product{call, 6, call[0]};
  return product.nearest(a.steps(call[0]) * b.steps(call[3]) * (a.scale * b.scale / product.scale) + product.zero());
}

Expr qlinear_activation(const Call& call, std::string_view name) {
  return Encoding{call, 3, call[0]}.codes(lower_as(name, call, {Encoding{call, 1, call[0]}.values(call[0])})[0]);
}

Expr qlinear_softmax(const Call& call) {
  const Expr x = Encoding{call, 1, call[0]}.values(call[0]);
  const std::int64_t axis = x.axis(call.integer("axis", -1));
  const Expr y = softmax(call.integer("opset") < 13 ? x.merge(axis, x.rank()) : x, axis).reshape(x.shape());
  const Encoding result{call, 3, call[0]};
  return to_quantized(y * (1 / result.scale).apply(Function::floor), result.zero_point);
}

/// The codes that are input `input`, in the encoding `wanted`.
Expr requantized(const Call& call, std::size_t input, const Encoding& wanted) {
  const Encoding own{call, input + 1, call[input]};
  const auto is_equal = [&](Expr a, Expr b) {
    return a.is_constant() && b.is_constant() && a.type() == b.type() && call.known_numbers(a) == call.known_numbers(b);
  };
  const bool stays = is_equal(own.scale, wanted.scale) && is_equal(own.zero_point, wanted.zero_point);
  return stays ? call[input] : wanted.codes(own.values(call[input]));
}

Expr qlinear_concat(const Call& call) {
  const Encoding result{call, 0, call[2]};
  Results parts;
  for (std::size_t input = 2; input < call.input_count(); input += 3) parts.push_back(requantized(call, input, result));
  return concat(parts, call.integer("axis"));
}

Expr qlinear_where(const Call& call) {
  const Encoding result{call, 7, call[1]};
  return select(call[0], requantized(call, 1, result), requantized(call, 4, result));
}

/// Adapts a function of an image with channels first to the attribute 'channels_last'.
template <Expr (*kFormula)(const Call&, Expr)>
Expr in_either_layout(const Call& call) {
  if (!call.flag("channels_last")) return kFormula(call, call[0]);
  return kFormula(call, call[0].move_axis(-1, 1)).move_axis(1, -1);
}

Expr qlinear_global_pool(const Call& call, Expr codes) {
  const Encoding own{call, 1, codes};
  const Encoding result{call, 3, codes};
  const Dim count = element_count(codes.extents(2));
  const Expr sums = own.steps(codes).cast(ElementType::int32).sum(codes.axes_from(2)).cast(ElementType::float32);
  return to_quantized(sums * (own.scale / (result.scale * count)), result.zero_point);
}

/// Unlike AveragePool's, this divisor with 'count_include_pad' also counts what 'ceil_mode' adds.
Expr quantized_average(const Call& call, Expr x) {
  if (!call.flag("count_include_pad")) return lower_as("AveragePool", call, {x})[0];
  Window window{call, call.integers("kernel_shape")};
  window.fit(call, x.extents(2));
  const Expr rows = window.rows(x, 0);
  return (rows.fold(Function::add) / rows.extent(-1)).move_axis(-1, 1);
}

Expr qlinear_pool(const Call& call, Expr codes) {
  const Encoding result{call, 3, codes};
  return result.nearest(quantized_average(call, Encoding{call, 1, codes}.values(codes)) / result.scale + result.zero());
}

Expr qlinear_conv(const Call& call, Expr codes) {
  return lower_as("QLinearConv", call,
                  {codes, call[1], call[2], call[3], call[4], call[5], call[6], call[7], call.given(8)})[0];
}

Expr nhwc_max_pool(const Call& call) {
  return lower_as("MaxPool", call, {call[0].move_axis(-1, 1)})[0].move_axis(1, -1);
}

}  // namespace

Family qlinear_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.NhwcMaxPool", 1, kBytes, 1, nhwc_max_pool},
      {"com.microsoft.QLinearAdd", 1, kBytes, 8, qlinear_add},
      {"com.microsoft.QLinearAveragePool", 1, kBytes, 5, in_either_layout<qlinear_pool>},
      {"com.microsoft.QLinearConcat", 1, kBytes, kVariadic, qlinear_concat},
      {"com.microsoft.QLinearConv", 1, kBytes, 9, in_either_layout<qlinear_conv>},
      {"com.microsoft.QLinearGlobalAveragePool", 1, kBytes, 5, in_either_layout<qlinear_global_pool>},
      {"com.microsoft.QLinearLeakyRelu", 1, kBytes, 5,
       [](const Call& call) { return qlinear_activation(call, "LeakyRelu"); }},
      {"com.microsoft.QLinearMul", 1, kBytes, 8, qlinear_mul},
      {"com.microsoft.QLinearSigmoid", 1, kBytes, 5,
       [](const Call& call) { return qlinear_activation(call, "Sigmoid"); }},
      {"com.microsoft.QLinearSoftmax", 1, kBytes, 5, qlinear_softmax},
      {"com.microsoft.QLinearWhere", 1, kBytes, 9, qlinear_where},
  };
  return kOperators;
}

}  // namespace reprise::ops
