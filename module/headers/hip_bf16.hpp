#pragma once

// <hip/hip_bf16.h>. hipRTC 6.3 lacks it; a version that has it built in defines the macro below.
#include <reprise/bfloat_bits.h>
#include <reprise/narrow_float.h>

#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_

struct __hip_bfloat16_raw {
  unsigned short x;
};

struct __hip_bfloat16 {
  __hip_bfloat16() = default;
  template <class T, class = decltype(__reprise::bfloat_bits(T{}))>
  __device__ __hip_bfloat16(T x) : __x{__reprise::bfloat_bits(x)} {}
  __device__ __hip_bfloat16(__hip_bfloat16_raw raw) : __x{raw.x} {}
  __device__ operator float() const { return __reprise::bfloat_value(__x); }
  __device__ operator __hip_bfloat16_raw() const { return {__x}; }

  unsigned short __x;
};

struct alignas(4) __hip_bfloat162 {
  __hip_bfloat162() = default;
  __device__ __hip_bfloat162(__hip_bfloat16 low, __hip_bfloat16 high) : x{low}, y{high} {}

  __hip_bfloat16 x, y;
};

// The product is exact. If the sum is not, it moves towards what it lost, so that it cannot be mistaken for a tie.
__device__ inline __hip_bfloat16 __hfma(__hip_bfloat16 a, __hip_bfloat16 b, __hip_bfloat16 c) {
  const double product = static_cast<double>(float(a)) * float(b), addend = float(c), sum = product + addend;
  const double lost = fabs(product) > fabs(addend) ? addend - (sum - product) : product - (sum - addend);
  const long long bits = __double_as_longlong(sum);
  if (!(lost < 0 || lost > 0) || bits % 2 != 0) return sum;
  return __longlong_as_double((lost < 0) == (sum < 0) ? bits + 1 : bits - 1);
}

__REPRISE_NARROW_FLOAT(__hip_bfloat16, __hip_bfloat162, bfloat16, bfloat162)
__REPRISE_NARROW_SHUFFLES(__hip_bfloat16, __hip_bfloat162)

#endif
