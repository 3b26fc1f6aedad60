// com.microsoft's operators that ONNX has also standardized. Each shares the standard operator's lowering.
#include "ops/common/activations.hpp"
#include "ops/common/linear_attention.hpp"
#include "ops/common/quantization.hpp"
#include "ops/common/sampling.hpp"
#include "ops/families.hpp"

namespace reprise::ops {

Family standardized_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.CausalConvWithState", 1, kNarrowFloats, 4, causal_conv, refuse_cuda_extensions},
      {"com.microsoft.DequantizeLinear", 1, "i8,i16,i32,u8,u16,i4,u4", 3, dequantize},
      {"com.microsoft.Gelu", 1, kFloats, 1, widened<any_gelu>},
      {"com.microsoft.GridSample", 1, kFloats, 2, grid_sample},
      {"com.microsoft.LinearAttention", 1, kNarrowFloats, 6, linear_attention},
      {"com.microsoft.QuantizeLinear", 1, "f16,f32", 3, quantize},
  };
  return kOperators;
}

}  // namespace reprise::ops
