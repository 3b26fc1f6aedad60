#pragma once

#include "reprise/tensor.hpp"

namespace reprise::runtime {

/// Whether rounding to so many bits along the way can explain the difference. Shapes, integers, NaNs and infinities
/// must be the same.
bool agree(const Tensor& actual, const Tensor& expected, int significant_bits);

}  // namespace reprise::runtime
