#include "ops/common/activations.hpp"

#include <cmath>
#include <numbers>
#include "core/text.hpp"
#include "lowering/lower.hpp"

namespace reprise::ops {
namespace {

Expr elu(Expr x, double alpha) { return select(x < 0, x.apply(Function::expm1) * alpha, x); }

}  // namespace

bool wants_every_bit(const Call& call) {
  return !is_half(call[0].type()) && !(call[0].type() == ElementType::float32 && call.hardware().narrows_floats);
}

Expr softplus(Expr x, bool every_bit) {
  return every_bit ? x.apply(Function::softplus) : max(x, 0) + exp(-abs(x)).apply(Function::log1p);
}

Expr swish(Expr x, double alpha, bool every_bit) {
  return every_bit ? binary(Function::swish, x, alpha) : x / (exp(x * -alpha) + 1);
}

Expr hard_sigmoid(Expr x, double alpha, double beta, bool every_bit) {
  constexpr double kFar = 1e30;
  if (!every_bit || !(std::abs(beta) < std::abs(alpha) * kFar)) return clamp(multiply_add(x, alpha, beta), 0, 1);
  // Computed as alpha * (x - root), because x - root is exact near the root, whereas alpha * x + beta would cancel.
  const double zero = static_cast<float>(-beta / alpha);
  return clamp(multiply_add(x - zero, alpha, beta + alpha * zero), 0, 1);
}

Expr gelu(Expr x, bool by_tanh) {
  using std::numbers::sqrt2;
  constexpr double kScale = sqrt2 * std::numbers::inv_sqrtpi;
  // (1 + tanh(u)) / 2 is sigmoid(2u), which costs less and keeps the negative tail.
  if (by_tanh) return x * sigmoid(x * multiply_add(x * x, 2 * kScale * 0.044715, 2 * kScale));
  return x * 0.5 * ((x * (1 / sqrt2)).apply(Function::erf) + 1);
}

Expr gelu_for(const Call& call, Expr x, bool by_tanh) {
  return wants_every_bit(call) ? x.apply(by_tanh ? Function::gelu_tanh : Function::gelu) : gelu(x, by_tanh);
}

Expr any_gelu(const Call& call, Expr x) {
  return gelu_for(call, x, call.choice("approximate", {"none", "tanh"}) == "tanh");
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
  if (name == "parametricsoftplus") return softplus(x * beta.value_or(1), false) * alpha.value_or(1);
  unsupported(fmt::format("the activation '{}'", given));
}

void check_activation(const std::string& name) {
  ir::Builder scratch;
  activate(name, Expr{scratch, scratch.input(ElementType::float32, {})});
}

void check_activations(const Call& call) {
  for (const std::string& name : call.texts("activations")) check_activation(name);
}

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

}  // namespace reprise::ops
