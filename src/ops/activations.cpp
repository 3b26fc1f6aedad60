#include <cctype>
#include <numbers>

#include "ops/formulas.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

/// Neither overflows nor loses the negative tail.
Expr softplus(Expr x) { return max(x, 0) + exp(-abs(x)).apply(Function::log1p); }
Expr hard_sigmoid(Expr x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
Expr elu(Expr x, double alpha) { return select(x < 0, x.apply(Function::expm1) * alpha, x); }

/// Rounds half types once, at the end.
template <Expr (*kFormula)(const Call&, Expr)>
Expr widened(const Call& call) {
  return kFormula(call, call[0].real()).cast(call[0].type());
}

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
  return elu(x, call.number("alpha", 1.67326319217681884765625)) * call.number("gamma", 1.05070102214813232421875);
}

Expr shrink(const Call& call, Expr x) {
  const double limit = call.number("lambd", 0.5);
  const double bias = call.number("bias", 0);
  return select(x < -limit, x + bias, select(x > limit, x - bias, 0));
}

Expr hard_swish(const Call& /*call*/, Expr x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Expr mish(const Call& /*call*/, Expr x) { return x * tanh(softplus(x)); }
Expr swish(const Call& call, Expr x) { return x * sigmoid(x * call.number("alpha", 1)); }
Expr quick_gelu(const Call& call, Expr x) { return x * sigmoid(x * call.number("alpha", 1.702)); }
Expr any_gelu(const Call& call, Expr x) { return gelu(x, call.choice("approximate", {"none", "tanh"}) == "tanh"); }
Expr swish_gate(const Call& call, Expr x) { return swish(call, x) * call[1].wide(); }
Expr gelu_gate(const Call& call, Expr x) { return any_gelu(call, x) * call[1].wide(); }
Expr bias_gelu(const Call& call, Expr x) { return gelu(x + call[1].wide(), false); }
Expr fast_gelu(const Call& call, Expr x) { return gelu(call.has(1) ? x + call[1].wide() : x, true); }

Expr parametric_relu(const Call& call) {
  const Expr x = call[0];
  Expr slope = call[1];
  // Before operator set 7 a list of slopes is one for each channel.
  if (call.opset() < 7 && slope.rank() == 1) slope = slope.unsqueeze(-1, x.rank() - 2);
  return select(x < 0, x * slope.broadcast(x.shape()), x);
}

/// Before operator set 13 these operators see their input as a matrix, cut at `axis`.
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

constexpr Operator kOperators[] = {
    {"Celu", 1, widened<celu>},
    {"Elu", 1, [](const Call& call) { return by_name(call, "elu"); }},
    {"GeGLU", 2, widened<gelu_gate>},
    {"Gelu", 1, widened<any_gelu>},
    {"HardSigmoid", 1, [](const Call& call) { return by_name(call, "hardsigmoid"); }},
    {"HardSwish", 1, widened<hard_swish>},
    {"Hardmax", 1, along_axis<hardmax>},
    {"LeakyRelu", 1, [](const Call& call) { return by_name(call, "leakyrelu"); }},
    {"LogSoftmax", 1, along_axis<log_softmax>},
    {"Mish", 1, widened<mish>},
    {"PRelu", 2, parametric_relu},
    {"Relu", 1, [](const Call& call) { return max(call[0], 0); }},
    {"Selu", 1, widened<selu>},
    {"Shrink", 1, widened<shrink>},
    {"Sigmoid", 1, [](const Call& call) { return sigmoid(call[0]); }},
    {"Softmax", 1, along_axis<softmax>},
    {"Softplus", 1, [](const Call& call) { return by_name(call, "softplus"); }},
    {"Softsign", 1, [](const Call& call) { return by_name(call, "softsign"); }},
    {"SwiGLU", 2, widened<swish_gate>},
    {"Swish", 1, widened<swish>},
    {"Tanh", 1, [](const Call& call) { return tanh(call[0]); }},
    {"ThresholdedRelu", 1, [](const Call& call) { return by_name(call, "thresholdedrelu"); }},
    {"com.microsoft.BiasGelu", 2, widened<bias_gelu>},
    {"com.microsoft.FastGelu", 2, widened<fast_gelu>},
    {"com.microsoft.Gelu", 1, widened<any_gelu>},
    {"com.microsoft.QuickGelu", 1, widened<quick_gelu>},
};

}  // namespace

Expr softmax(Expr x, std::int64_t axis) {
  const Expr logits = x.wide().move_axis(axis, -1);
  const Expr powers = exp(logits - logits.reduce(Function::max, {-1}));
  return (powers / powers.sum({-1})).cast(x.type()).move_axis(-1, axis);
}

Expr log_softmax(Expr x, std::int64_t axis) {
  const Expr logits = x.wide().move_axis(axis, -1);
  const Expr shifted = logits - logits.reduce(Function::max, {-1});
  return (shifted - log(exp(shifted).sum({-1}))).cast(x.type()).move_axis(-1, axis);
}

Expr gelu(Expr x, bool by_tanh) {
  using std::numbers::sqrt2;
  constexpr double kScale = sqrt2 * std::numbers::inv_sqrtpi;
  // (1 + tanh(u)) / 2 is sigmoid(2u), which costs less and keeps the negative tail.
  if (by_tanh) return x * sigmoid(x * (x * x * (2 * kScale * 0.044715) + 2 * kScale));
  return x * 0.5 * ((x * (1 / sqrt2)).apply(Function::erf) + 1);
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

Expr activate(const std::string& given, Expr x, std::optional<double> alpha, std::optional<double> beta) {
  const std::string name = lower_case(given);
  if (name == "relu") return max(x, 0);
  if (name == "tanh") return tanh(x);
  if (name == "sigmoid") return sigmoid(x);
  if (name == "affine") return x * alpha.value_or(1) + beta.value_or(0);
  if (name == "leakyrelu") return select(x < 0, x * alpha.value_or(0.01f), x);
  if (name == "thresholdedrelu") return select(x > alpha.value_or(1), x, 0);
  if (name == "scaledtanh") return tanh(x * beta.value_or(1)) * alpha.value_or(1);
  if (name == "hardsigmoid") return hard_sigmoid(x, alpha.value_or(0.2f), beta.value_or(0.5));
  if (name == "elu") return elu(x, alpha.value_or(1));
  if (name == "softsign") return x / (abs(x) + 1);
  if (name == "softplus") return softplus(x);
  unsupported(fmt::format("the activation '{}'", given));
}

Family activation_operators() { return kOperators; }

}  // namespace reprise::ops
