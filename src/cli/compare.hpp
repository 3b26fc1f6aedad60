#pragma once

#include <optional>
#include <string>

#include "reprise/tensor.hpp"

namespace reprise::cli {

/// A float may be `absolute + relative * |expected|` off. The defaults are ONNX's.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

/// Says how `actual` differs, if it does. Types, shapes, integers and infinities must be equal, and NaN equals NaN.
std::optional<std::string> difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

/// One line on how far `actual` is from `expected`: the largest error, the relative RMS error and the cosine, or for
/// integers the number that differ.
std::string error_summary(const Tensor& actual, const Tensor& expected);

}  // namespace reprise::cli
