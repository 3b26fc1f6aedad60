#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

struct Standardized {
  Expr values;
  Expr mean;
  Expr inverse_deviation;
};

/// (x - mean) / sqrt(variance + epsilon) over `axes`, in at least float32. Without `centre` the mean is taken as 0,
/// which gives RMS normalization. The variance is computed from the centred values, so it stays accurate when the mean
/// is large.
Standardized standardize(Expr x, const Axes& axes, double epsilon, bool centre = true);

/// Multiplies by the node's input number `scale`, and adds its input number `bias` if it has that.
Expr affine(const Call& call, Expr x, std::size_t scale, std::size_t bias = kVariadic);

}  // namespace reprise::ops
