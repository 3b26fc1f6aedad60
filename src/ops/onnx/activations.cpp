#include <cmath>
#include <numbers>

#include "core/text.hpp"
#include "ops/common/formulas.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// Half types round away what the cheaper formulas lose.
bool wants_every_bit(const Call& call) { return !is_half(call[0].type()); }

Expr softplus(Expr x, bool every_bit) {
  return every_bit ? x.apply(Function::softplus) : max(x, 0) + exp(-abs(x)).apply(Function::log1p);
}

Expr swish(Expr x, double alpha, bool every_bit) {
  return every_bit ? binary(Function::swish, x, alpha) : x / (exp(x * -alpha) + 1);
}

Expr hard_sigmoid(Expr x, double alpha, double beta, bool every_bit) {
  constexpr double kFar = 1e30;
  if (!every_bit || !(std::abs(beta) < std::abs(alpha) * kFar)) return clamp(multiply_add(x, alpha, beta), 0, 1);
  // Near the zero this difference is exact, where a rounded product and beta would cancel.
  const double zero = static_cast<float>(-beta / alpha);
  return clamp(multiply_add(x - zero, alpha, beta + alpha * zero), 0, 1);
}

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

Expr gelu_for(const Call& call, Expr x, bool by_tanh) {
  return wants_every_bit(call) ? x.apply(by_tanh ? Function::gelu_tanh : Function::gelu) : gelu(x, by_tanh);
}

Expr any_gelu(const Call& call, Expr x) {
  return gelu_for(call, x, call.choice("approximate", {"none", "tanh"}) == "tanh");
}

Expr mish(const Call& call, Expr x) {
  return wants_every_bit(call) ? x.apply(Function::mish) : x * tanh(softplus(x, false));
}

Expr hard_swish(const Call& /*call*/, Expr x) { return x * (clamp(x + 3, 0, 6) * (1.0 / 6)); }
Expr any_softplus(const Call& call, Expr x) { return softplus(x, wants_every_bit(call)); }
Expr any_swish(const Call& call, Expr x) { return swish(x, call.number("alpha", 1), wants_every_bit(call)); }
Expr quick_gelu(const Call& call, Expr x) { return swish(x, call.number("alpha", 1.702f), wants_every_bit(call)); }
Expr swish_gate(const Call& call, Expr x) { return any_swish(call, x) * call[1].wide(); }
Expr gelu_gate(const Call& call, Expr x) { return any_gelu(call, x) * call[1].wide(); }
Expr bias_gelu(const Call& call, Expr x) { return gelu_for(call, x + call[1].wide(), false); }
Expr fast_gelu(const Call& call, Expr x) { return gelu_for(call, call.has(1) ? x + call[1].wide() : x, true); }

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
    {"com.microsoft.BiasGelu", 1, kFloats, 2, widened<bias_gelu>},
    {"com.microsoft.FastGelu", 1, kFloats, 2, widened<fast_gelu>},
    {"com.microsoft.Gelu", 1, kFloats, 1, widened<any_gelu>},
    {"com.microsoft.QuickGelu", 1, kFloats, 1, widened<quick_gelu>},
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
  if (by_tanh) return x * sigmoid(x * multiply_add(x * x, 2 * kScale * 0.044715, 2 * kScale));
  return x * 0.5 * ((x * (1 / sqrt2)).apply(Function::erf) + 1);
}

void check_activation(const std::string& name) {
  ir::Builder scratch;
  activate(name, Expr{scratch, scratch.input(ElementType::float32, {})});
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
  if (name == "hardsigmoid") return hard_sigmoid(x, alpha.value_or(0.2f), beta.value_or(0.5), false);
  if (name == "elu") return elu(x, alpha.value_or(1));
  if (name == "softsign") return x / (abs(x) + 1);
  if (name == "softplus") return softplus(x, false);
  unsupported(fmt::format("the activation '{}'", given));
}

Family activation_operators() { return kOperators; }

}  // namespace reprise::ops
