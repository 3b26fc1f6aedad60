// com.microsoft's variants of GELU and of Softmax.
#include "ops/common/activations.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr quick_gelu(const Call& call, Expr x) { return swish(x, call.number("alpha", 1.702f), wants_every_bit(call)); }

Expr bias_gelu(const Call& call, Expr x) { return gelu_for(call, x + call[1].wide(), false); }

Expr fast_gelu(const Call& call, Expr x) { return gelu_for(call, call.has(1) ? x + call[1].wide() : x, true); }

/// Over all axes from `axis` on. 'is_inner_broadcast' only repeats what the bias's shape says.
Expr bias_softmax(const Call& call, Expr x) {
  const std::int64_t axis = x.axis(call.integer("axis", 1));
  return softmax((x + call[1].wide().broadcast(x.shape())).merge(axis, x.rank()), axis).reshape(x.shape());
}

}  // namespace

Family contrib_activation_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.BiasGelu", 1, kFloats, 2, widened<bias_gelu>},
      {"com.microsoft.BiasSoftmax", 1, kFloats, 2, widened<bias_softmax>},
      {"com.microsoft.FastGelu", 1, kFloats, 2, widened<fast_gelu>},
      {"com.microsoft.QuickGelu", 1, kFloats, 1, widened<quick_gelu>},
  };
  return kOperators;
}

}  // namespace reprise::ops
