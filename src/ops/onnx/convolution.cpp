// Conv. Its lowering is in common/, since the quantized and fused convolutions use it too.
#include "ops/common/convolution.hpp"
#include "ops/families.hpp"

namespace reprise::ops {

Family convolution_operators() {
  static constexpr Operator kOperators[] = {
      {"Conv", 1, kFloats, 3, [](const Call& call) { return convolve(call, call[0], call[1], call.given(2)); }},
  };
  return kOperators;
}

}  // namespace reprise::ops
