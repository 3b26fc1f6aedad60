#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// LinearAttention.
Results linear_attention(const Call& call);

/// CausalConvWithState.
Results causal_conv(const Call& call);
/// Its check: refuses the attributes that only ONNX Runtime's CUDA kernel implements.
void refuse_cuda_extensions(const Call& call);

}  // namespace reprise::ops
