#pragma once

#include <optional>
#include <string>

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// Adapts a formula to a row of an operator table. The formula gets input 0 as a float of at least 32 bits, and its
/// result is cast back, so 16-bit floats are rounded only once.
template <Expr (*kFormula)(const Call&, Expr)>
Expr widened(const Call& call) {
  return kFormula(call, call[0].real()).cast(call[0].type());
}

/// Whether the node should use the IR's accurate activation functions. For 16-bit floats the cheaper formulas suffice,
/// because their error is lost in the final rounding.
bool wants_every_bit(const Call& call);
Expr softplus(Expr x, bool every_bit);
Expr swish(Expr x, double alpha, bool every_bit);
Expr hard_sigmoid(Expr x, double alpha, double beta, bool every_bit);

/// GELU by the cheaper formula, from erf or from its tanh approximation.
Expr gelu(Expr x, bool by_tanh);
/// GELU by the formula that suits the node's element type.
Expr gelu_for(const Call& call, Expr x, bool by_tanh);
/// As gelu_for, with the form that the attribute 'approximate' names.
Expr any_gelu(const Call& call, Expr x);

/// Applies an activation that a recurrent or fused operator names in an attribute. The name's case is ignored, and
/// absent parameters take their defaults.
Expr activate(const std::string& name, Expr x, std::optional<double> alpha = {}, std::optional<double> beta = {});
/// Throws for a name that activate() does not know.
void check_activation(const std::string& name);
/// The same for each name in a recurrent cell's attribute 'activations'.
void check_activations(const Call& call);

/// Lowers to exactly max, subtract, exp, sum and divide. The compiler matches this pattern to fuse attention.
Expr softmax(Expr x, std::int64_t axis);
Expr log_softmax(Expr x, std::int64_t axis);

}  // namespace reprise::ops
