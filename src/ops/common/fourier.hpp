#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// Transforms signals [..., samples, 1 or 2], cut or padded to `length`, into [..., bins, 1 or 2] of their wide type.
/// A one-sided transform gives half the spectrum, and its inverse takes that and gives real numbers.
Expr fourier_transform(const Call& call, Expr x, std::int64_t length, bool inverse, bool one_sided);

}  // namespace reprise::ops
