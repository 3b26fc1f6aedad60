#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// The DFT of real or complex signals [..., samples, 1 or 2], truncated or padded to `length`. The result is [...,
/// bins, 1 or 2], in at least float32. A one-sided transform gives half the spectrum. Its inverse takes half a spectrum
/// and gives real numbers.
Expr fourier_transform(const Call& call, Expr x, std::int64_t length, bool inverse, bool one_sided);

}  // namespace reprise::ops
