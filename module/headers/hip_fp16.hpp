#pragma once

// <hip/hip_fp16.h>. hipRTC has it built in. NVRTC comes without cuda_fp16.h, so it shares this with the host compiler.
#include <hip/hip_runtime.h>

#if defined(__REPRISE_CPU__) || defined(__CUDACC_RTC__)

namespace __reprise {
#if defined(__REPRISE_CPU__)
inline unsigned short half_bits(double x) { return bits_as<unsigned short>(static_cast<_Float16>(x)); }
inline unsigned short half_bits(float x) { return bits_as<unsigned short>(static_cast<_Float16>(x)); }
inline float half_value(unsigned short bits) { return bits_as<_Float16>(bits); }
#else
inline unsigned short half_bits(double x) {
  unsigned short bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x));
  return bits;
}
inline unsigned short half_bits(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
inline float half_value(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
#endif
// Converting through float is safe: an integer that a float cannot hold exactly overflows a half anyway.
template <class T>
auto half_bits(T x) -> decltype(x % 2, static_cast<unsigned short>(0)) {
  return half_bits(static_cast<float>(x));
}
}  // namespace __reprise

struct __half {
  __half() = default;
  template <class T, class = decltype(__reprise::half_bits(T{}))>
  __half(T x) : __x{__reprise::half_bits(x)} {}
  operator float() const { return __reprise::half_value(__x); }

  unsigned short __x;
};

struct alignas(4) __half2 {
  __half2() = default;
  __half2(__half low, __half high) : x{low}, y{high} {}

  __half x, y;
};

using half = __half;
using half2 = __half2;

inline unsigned short __half_as_ushort(__half x) { return x.__x; }
inline short __half_as_short(__half x) { return static_cast<short>(x.__x); }
inline __half __ushort_as_half(unsigned short bits) {
  __half x;
  x.__x = bits;
  return x;
}
inline __half __short_as_half(short bits) { return __ushort_as_half(static_cast<unsigned short>(bits)); }

inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __int2half_rn(int x) { return x; }
inline float __half2float(__half x) { return x; }
inline int __half2int_rn(__half x) { return __float2int_rn(x); }
inline int __half2int_rz(__half x) { return __float2int_rz(x); }
inline __half2 make_half2(__half x, __half y) { return {x, y}; }
inline __half2 __halves2half2(__half x, __half y) { return {x, y}; }
inline __half2 __half2half2(__half x) { return {x, x}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline __half2 __float22half2_rn(float2 x) { return {x.x, x.y}; }
inline float2 __half22float2(__half2 x) { return make_float2(x.x, x.y); }
inline __half __low2half(__half2 x) { return x.x; }
inline __half __high2half(__half2 x) { return x.y; }
inline float __low2float(__half2 x) { return x.x; }
inline float __high2float(__half2 x) { return x.y; }
inline __half2 __lowhigh2highlow(__half2 x) { return {x.y, x.x}; }

// A float has enough extra bits that computing in float and then rounding gives the correctly rounded half.
#define __REPRISE_HALF_OPERATOR(op, name, name2)                                               \
  inline __half operator op(__half a, __half b) { return __half2float(a) op __half2float(b); } \
  inline __half2 operator op(__half2 a, __half2 b) { return {a.x op b.x, a.y op b.y}; }        \
  inline __half& operator op##=(__half& a, __half b) { return a = a op b; }                    \
  inline __half2& operator op##=(__half2& a, __half2 b) { return a = a op b; }                 \
  inline __half name(__half a, __half b) { return a op b; }                                    \
  inline __half2 name2(__half2 a, __half2 b) { return a op b; }
__REPRISE_HALF_OPERATOR(+, __hadd, __hadd2)
__REPRISE_HALF_OPERATOR(-, __hsub, __hsub2)
__REPRISE_HALF_OPERATOR(*, __hmul, __hmul2)
__REPRISE_HALF_OPERATOR(/, __hdiv, __h2div)

inline __half __hfma(__half a, __half b, __half c) {
#if defined(__REPRISE_CPU__)
  return static_cast<double>(a) * static_cast<double>(b) + static_cast<double>(c);
#else
  asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(c.__x) : "h"(a.__x), "h"(b.__x));
  return c;
#endif
}
inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }

#define __REPRISE_HALF_FUNCTION(name, name2, ...) \
  inline __half name(__half a) {                  \
    const float x = a;                            \
    return __VA_ARGS__;                           \
  }                                               \
  inline __half2 name2(__half2 a) { return {name(a.x), name(a.y)}; }
__REPRISE_HALF_FUNCTION(operator-, operator-, -x)
__REPRISE_HALF_FUNCTION(__hneg, __hneg2, -x)
__REPRISE_HALF_FUNCTION(__habs, __habs2, fabsf(x))
__REPRISE_HALF_FUNCTION(hrcp, h2rcp, 1 / x)
__REPRISE_HALF_FUNCTION(hsqrt, h2sqrt, sqrtf(x))
__REPRISE_HALF_FUNCTION(hrsqrt, h2rsqrt, rsqrtf(x))
__REPRISE_HALF_FUNCTION(hexp, h2exp, expf(x))
__REPRISE_HALF_FUNCTION(hexp2, h2exp2, exp2f(x))
__REPRISE_HALF_FUNCTION(hlog, h2log, logf(x))
__REPRISE_HALF_FUNCTION(hlog2, h2log2, log2f(x))
__REPRISE_HALF_FUNCTION(hsin, h2sin, sinf(x))
__REPRISE_HALF_FUNCTION(hcos, h2cos, cosf(x))
__REPRISE_HALF_FUNCTION(hfloor, h2floor, floorf(x))
__REPRISE_HALF_FUNCTION(hceil, h2ceil, ceilf(x))
__REPRISE_HALF_FUNCTION(htrunc, h2trunc, truncf(x))
__REPRISE_HALF_FUNCTION(hrint, h2rint, rintf(x))

inline bool __heq(__half a, __half b) { return a == b; }
inline bool __hne(__half a, __half b) { return a < b || a > b; }
inline bool __hlt(__half a, __half b) { return a < b; }
inline bool __hle(__half a, __half b) { return a <= b; }
inline bool __hgt(__half a, __half b) { return a > b; }
inline bool __hge(__half a, __half b) { return a >= b; }
inline bool __hisnan(__half x) { return (x.__x & 0x7fff) > 0x7c00; }
inline bool __hisinf(__half x) { return (x.__x & 0x7fff) == 0x7c00; }
inline __half __hmin(__half a, __half b) { return fminf(a, b); }
inline __half __hmax(__half a, __half b) { return fmaxf(a, b); }

#endif

// Shuffles of halves, which NVRTC and hipRTC 5 lack.
#if !defined(__REPRISE_CPU__)
namespace __reprise {
template <class T>
struct Halves {};
template <>
struct Halves<__half> {
  using Bits = unsigned short;
};
template <>
struct Halves<__half2> {
  using Bits = unsigned;
};
}  // namespace __reprise

// These are templates so that plain numbers, which convert implicitly to halves, never select them.
#define __REPRISE_HALF_SHUFFLE(name, parameters, arguments)            \
  template <class T, class Bits = typename __reprise::Halves<T>::Bits> \
  __device__ T name parameters {                                       \
    Bits bits;                                                         \
    memcpy(&bits, &x, sizeof x);                                       \
    const unsigned word = bits;                                        \
    bits = name arguments;                                             \
    memcpy(&x, &bits, sizeof x);                                       \
    return x;                                                          \
  }
#if defined(__CUDACC_RTC__)
#define __REPRISE_SHUFFLE(name) \
  __REPRISE_HALF_SHUFFLE(name##_sync, (unsigned lanes, T x, int source, int width = 32), (lanes, word, source, width))
#else
#define __REPRISE_SHUFFLE(name) \
  __REPRISE_HALF_SHUFFLE(name, (T x, int source, int width = warpSize), (word, source, width))
#endif
__REPRISE_SHUFFLE(__shfl)
__REPRISE_SHUFFLE(__shfl_xor)
__REPRISE_SHUFFLE(__shfl_up)
__REPRISE_SHUFFLE(__shfl_down)
#endif
