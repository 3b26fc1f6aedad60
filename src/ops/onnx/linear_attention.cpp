// The layers of linear-attention models. Their lowerings are in common/, since com.microsoft has the same operators.
#include "ops/common/linear_attention.hpp"
#include "ops/families.hpp"

namespace reprise::ops {

Family linear_attention_operators() {
  static constexpr Operator kOperators[] = {
      {"CausalConvWithState", 27, kNarrowFloats, 4, causal_conv, refuse_cuda_extensions},
      {"LinearAttention", 27, kNarrowFloats, 6, linear_attention},
  };
  return kOperators;
}

}  // namespace reprise::ops
