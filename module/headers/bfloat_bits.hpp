#pragma once

// Rounding to bfloat16, the top half of a float, for HIP's two types of that format.
#include <reprise/fallback.h>

namespace __reprise {

__device__ inline float bfloat_value(unsigned short bits) { return __uint_as_float(unsigned{bits} << 16); }

/// A NaN stays one, even if only its low bits are set.
__device__ inline unsigned short truncated_bfloat_bits(float x) {
  const unsigned bits = __float_as_uint(x);
  return bits >> 16 | (x != x && (bits & 0xffff) != 0);
}

/// To nearest, with ties to even.
__device__ inline unsigned short bfloat_bits(float x) {
  const unsigned bits = __float_as_uint(x);
  return x != x ? truncated_bfloat_bits(x) : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// Rounding to an odd float first keeps the second rounding from seeing a tie that is none.
__device__ inline unsigned short bfloat_bits(double x) {
  const float nearest = x;
  if (nearest == x || x != x) return bfloat_bits(nearest);
  return bfloat_bits(__uint_as_float((__float_as_uint(nearest) - (fabsf(nearest) > fabs(x))) | 1));
}

template <class T>
__device__ auto bfloat_bits(T x) -> decltype(x % 2, static_cast<unsigned short>(0)) {
  return bfloat_bits(static_cast<double>(x));
}

}  // namespace __reprise
