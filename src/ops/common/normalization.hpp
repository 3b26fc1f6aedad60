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

/// A list with a number for each channel, ready to broadcast against `x`.
Expr per_channel(Expr list, Expr x);
/// Standardizes each group of the channels (axis 1) of `x`, then applies the node's inputs 1 and 2 as scale and bias.
/// The result is at least float32.
Expr group_norm(const Call& call, Expr x, const Dim& groups, bool scale_per_group = false);

}  // namespace reprise::ops
