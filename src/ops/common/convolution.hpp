#pragma once

#include "ops/common/window.hpp"

/// What plain and transposed convolutions share.
namespace reprise::ops {

/// ONNX's Conv of `x` and `weights`, with the node's attributes.
Expr convolve(const Call& call, Expr x, Expr weights, std::optional<Expr> bias);
/// Input 2, if the node has it.
std::optional<Expr> bias_of(const Call& call);

/// The call's window, once the weights have been checked against `x`. Both have their channels first.
Window convolution_window(const Call& call, Expr x, Expr weights, bool channels_agree);
/// x [N, spatial..., C] and weights [groups, M / groups, kernel..., C / groups] give [N, output..., M].
Expr correlate(Expr x, Expr weights, const Window& window);
/// Adds the bias to `y`, whose channels are last, and moves them to the front.
Expr with_bias(Expr y, const std::optional<Expr>& bias);

}  // namespace reprise::ops
