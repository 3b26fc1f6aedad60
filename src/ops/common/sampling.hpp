#pragma once

#include <vector>

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// One pixel that an interpolation reads along one axis: its coordinate, as a whole float, and its weight.
struct Tap {
  Expr position;
  Expr weight;
};
using Taps = std::vector<Tap>;

/// The two taps of linear interpolation at the coordinates `at`.
Taps linear_taps(Expr at);

/// Interpolates `images` [N, spatial..., C], giving [..., C]. `image` indexes N, and `taps` has a list for each spatial
/// axis. Pixels outside the image are zero.
Expr sample(Expr images, Expr image, const std::vector<Taps>& taps);

/// GridSample.
Expr grid_sample(const Call& call);

}  // namespace reprise::ops
