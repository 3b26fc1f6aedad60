// Activations, and the Softmax family.
#include "ops/common/activations.hpp"
#include "ops/common/indexing.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr by_name(const Call& call, const std::string& name) {
  const auto given = [&](std::string_view key) {
    return call.has(key) ? std::optional{call.number(key)} : std::nullopt;
  };
  return activate(name, call[0].wide(), given("alpha"), given("beta")).cast(call[0].type());
}

Expr celu(const Call& call, Expr x) {
  const double alpha = call.number("alpha", 1);
  return max(x, 0) + min((x / alpha).apply(Function::expm1) * alpha, 0);
}

Expr selu(const Call& call, Expr x) {
  const double gamma = call.number("gamma", 1.05070102214813232421875);
  return select(x < 0, x.apply(Function::expm1) * (call.number("alpha", 1.67326319217681884765625) * gamma), x * gamma);
}

Expr shrink(const Call& call, Expr x) {
  const double limit = call.number("lambd", 0.5);
  const double bias = call.number("bias", 0);
  return select(x < -limit, x + bias, select(x > limit, x - bias, 0));
}

Expr any_hard_sigmoid(const Call& call, Expr x) {
  return hard_sigmoid(x, call.number("alpha", 0.2f), call.number("beta", 0.5), wants_every_bit(call));
}

Expr mish(const Call& call, Expr x) {
  return wants_every_bit(call) ? x.apply(Function::mish) : x * tanh(softplus(x, false));
}

Expr hard_swish(const Call& /*call*/, Expr x) { return x * (clamp(x + 3, 0, 6) * (1.0 / 6)); }
Expr any_softplus(const Call& call, Expr x) { return softplus(x, wants_every_bit(call)); }
Expr any_swish(const Call& call, Expr x) { return swish(x, call.number("alpha", 1), wants_every_bit(call)); }
Expr swish_gate(const Call& call, Expr x) { return any_swish(call, x) * call[1].wide(); }
Expr gelu_gate(const Call& call, Expr x) { return any_gelu(call, x) * call[1].wide(); }

Expr parametric_relu(const Call& call) {
  const Expr x = call[0];
  Expr slope = call[1];
  // Before operator set 7 a list of slopes is one for each channel.
  if (call.opset() < 7 && slope.rank() == 1) slope = slope.unsqueeze(-1, x.rank() - 2);
  return select(x < 0, x * slope.broadcast(x.shape()), x);
}

/// Before operator set 13, these operators flatten their input to a matrix at `axis`.
template <Expr (*kFormula)(Expr, std::int64_t)>
Expr along_axis(const Call& call) {
  const Expr x = call[0];
  if (call.opset() >= 13) return kFormula(x, x.axis(call.integer("axis", -1)));
  const std::int64_t given = call.integer("axis", 1);
  const std::int64_t axis = given == x.rank() ? given : x.axis(given);
  return kFormula(x.merge(axis, x.rank()), axis).reshape(x.shape());
}

Expr hardmax(Expr x, std::int64_t axis) {
  return x.size() == 0 ? x : equal(x.positions(axis), position_of(Function::max, x, axis)).cast(x.type());
}

}  // namespace

Family activation_operators() {
  static constexpr Operator kOperators[] = {
      {"Celu", 12, kFloats, 1, widened<celu>},
      {"Elu", 6, kFloats, 1, [](const Call& call) { return by_name(call, "elu"); }},
      {"GeGLU", 29, kFloats, 2, widened<gelu_gate>},
      {"Gelu", 20, kFloats, 1, widened<any_gelu>},
      {"HardSigmoid", 6, kFloats, 1, widened<any_hard_sigmoid>},
      {"HardSwish", 14, kFloats, 1, widened<hard_swish>},
      {"Hardmax", 1, kFloats, 1, along_axis<hardmax>},
      {"LeakyRelu", 6, kFloats, 1, [](const Call& call) { return by_name(call, "leakyrelu"); }},
      {"LogSoftmax", 1, kFloats, 1, along_axis<log_softmax>},
      {"Mish", 18, kFloats, 1, widened<mish>},
      {"PRelu", 7, kWideNumbers, 2, parametric_relu},
      {"Relu", 6, kSigned, 1, [](const Call& call) { return max(call[0], 0); }},
      {"Selu", 6, kFloats, 1, widened<selu>},
      {"Shrink", 9, kOldNumbers, 1, widened<shrink>},
      {"Sigmoid", 6, kFloats, 1, [](const Call& call) { return sigmoid(call[0]); }},
      {"Softmax", 1, kFloats, 1, along_axis<softmax>},
      {"Softplus", 1, kFloats, 1, widened<any_softplus>},
      {"Softsign", 1, kFloats, 1, [](const Call& call) { return by_name(call, "softsign"); }},
      {"SwiGLU", 28, kFloats, 2, widened<swish_gate>},
      {"Swish", 24, kFloats, 1, widened<any_swish>},
      {"Tanh", 6, kFloats, 1, [](const Call& call) { return tanh(call[0]); }},
      {"ThresholdedRelu", 10, kFloats, 1, [](const Call& call) { return by_name(call, "thresholdedrelu"); }},
  };
  return kOperators;
}

}  // namespace reprise::ops
