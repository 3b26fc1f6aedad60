#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// NumPy's matmul, with its broadcasting and its rules for vectors.
Expr matmul(Expr a, Expr b);
/// ONNX's Gemm, from the node's inputs and attributes.
Expr gemm(const Call& call);
/// `x` times `factor`, in the type of `x`. A factor of 1 adds no primitive.
Expr scaled(Expr x, double factor);

}  // namespace reprise::ops
