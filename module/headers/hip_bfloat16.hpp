#pragma once

// <hip/hip_bfloat16.h>, the older of HIP's two bfloat16 types. hipRTC has it built in from version 6.
#include <reprise/bfloat_bits.h>

#if !defined(_HIP_BFLOAT16_H_) && !defined(_HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BFLOAT16_H_)

struct hip_bfloat16 {
  enum truncate_t { truncate };

  hip_bfloat16() = default;
  __device__ explicit hip_bfloat16(float x) : data{__reprise::bfloat_bits(x)} {}
  __device__ explicit hip_bfloat16(float x, truncate_t) : data{__reprise::truncated_bfloat_bits(x)} {}
  __device__ operator float() const { return __reprise::bfloat_value(data); }
  __device__ hip_bfloat16& operator=(const float& x) { return *this = hip_bfloat16{x}; }
  __device__ static hip_bfloat16 round_to_bfloat16(float x) { return hip_bfloat16{x}; }
  __device__ static hip_bfloat16 round_to_bfloat16(float x, truncate_t) { return hip_bfloat16{x, truncate}; }

  unsigned short data;
};

#define __REPRISE_BFLOAT_OPERATOR(op)                                           \
  __REPRISE_FALLBACK hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { \
    return hip_bfloat16{float(a) op float(b)};                                  \
  }                                                                             \
  __REPRISE_FALLBACK hip_bfloat16& operator op##=(hip_bfloat16& a, hip_bfloat16 b) { return a = a op b; }
__REPRISE_BFLOAT_OPERATOR(+)
__REPRISE_BFLOAT_OPERATOR(-)
__REPRISE_BFLOAT_OPERATOR(*)
__REPRISE_BFLOAT_OPERATOR(/)
__REPRISE_FALLBACK hip_bfloat16 operator+(hip_bfloat16 a) { return a; }
__REPRISE_FALLBACK hip_bfloat16 operator-(hip_bfloat16 a) { return hip_bfloat16{-float(a)}; }
__REPRISE_FALLBACK hip_bfloat16& operator++(hip_bfloat16& a) { return a += hip_bfloat16{1.0f}; }
__REPRISE_FALLBACK hip_bfloat16& operator--(hip_bfloat16& a) { return a -= hip_bfloat16{1.0f}; }

#endif
