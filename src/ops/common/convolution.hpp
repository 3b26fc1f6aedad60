#pragma once

#include "ops/common/window.hpp"

/// Helpers for the convolutions: plain, transposed, quantized and fused.
namespace reprise::ops {

/// ONNX's Conv of `x` and `weights`, with the node's attributes.
Expr convolve(const Call& call, Expr x, Expr weights, std::optional<Expr> bias);

/// Checks the weights against `x`, and returns the node's window. Both tensors are channels-first.
Window convolution_window(const Call& call, Expr x, Expr weights, bool channels_agree);
/// A channels-last convolution, as a matmul over patches (implicit GEMM), or as a reduction if it is depthwise. x [N,
/// spatial..., C] and weights [groups, M / groups, kernel..., C / groups] give [N, output..., M].
Expr correlate(Expr x, Expr weights, const Window& window);
/// Adds the bias to `y`, whose channels are last, and moves them to the front.
Expr with_bias(Expr y, const std::optional<Expr>& bias);

}  // namespace reprise::ops
