#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// Reshapes a scale or zero point, which is one number or a list along `axis`, to broadcast against `x`.
Expr along(Expr parameter, Expr x, std::int64_t axis);
/// Rounds `scaled`, adds the zero point, and saturates to the zero point's type.
Expr to_quantized(Expr scaled, Expr zero_point, bool saturates = true);
/// (codes - zero_point) * scale in float32, in the form that lets a matmul multiply the codes. The scale and the zero
/// point broadcast against the codes.
Expr from_quantized(Expr codes, Expr scale, std::optional<Expr> zero_point = {});

// QuantizeLinear and DequantizeLinear.
Expr quantize(const Call& call);
Expr dequantize(const Call& call);

}  // namespace reprise::ops
