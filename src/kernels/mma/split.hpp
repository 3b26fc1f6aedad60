#pragma once

#include "kernels/core/storage.hpp"

// float32 on TF32 matrix instructions. Each operand is split into a high and a low part, and a * b is taken as
// low(a) * high(b) + high(a) * low(b) + high(a) * high(b). Whoever multiplies so must:
//
// - Add the small terms first, and add only a few steps inside the matrix unit, which rounds toward zero.
// - Multiply the sums by kSplitUnscale.
// - Compute a sum again with exact_dot() if it is not finite. An infinite operand gives NaN, and operands and sums
//   overflow from 2^102 on.
namespace rp {

/// Both parts are 2^13 times too large. The instruction drops a word's last 13 bits, and so all of a tiny low part.
constexpr float kSplitUnscale = 0x1p-26f;

struct SplitFloat {
  unsigned high;
  unsigned low;
};

RP_DEVICE SplitFloat split_float(float x) {
  // The product is rounded where the high part ends. Both FMAs are exact.
  const float high = ::fmaf(x, -0x1p26f, x * (0x1p26f + 0x1p13f));
  return {bit_cast<unsigned>(high), bit_cast<unsigned>(::fmaf(x, 0x1p13f, -high))};
}

RP_DEVICE bool is_finite(float x) { return ::fabsf(x) <= 0x1.fffffep127f; }

/// `sum` plus the dot product of two vectors, by FMAs in order.
template <int N>
RP_DEVICE float exact_dot(float sum, const Pack<float, N>& a, const Pack<float, N>& b) {
  RP_EACH (k, N) sum = ::fmaf(a[k], b[k], sum);
  return sum;
}

}  // namespace rp
