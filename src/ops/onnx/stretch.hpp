#pragma once

#include <vector>

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// How Resize changes one axis. The scalars are float32, as in ONNX Runtime and PyTorch: near a tie, float64 would pick
/// a different neighbour.
struct Stretch {
  Dim from;
  Dim to;
  Expr scale;
  Expr length;              ///< `to` before it was rounded.
  bool is_unscaled = true;  ///< The scale is 1.
  float start = 0;          ///< The region of interest.
  float end = 1;
};

/// A Stretch for each axis of input 0, from the node's scales or sizes. With `crops`, the region is read too.
std::vector<Stretch> stretches_of(const Call& call, bool crops);

/// -1, 0 or 1, as the float scalar `x` is below, at or above `number`. NaN counts as below. The plan is tied only to
/// the answer, not to `x`.
int compare_with(const Call& call, Expr x, double number);

}  // namespace reprise::ops
