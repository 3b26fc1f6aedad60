#pragma once

// <hip/hip_fp16.h>. hipRTC has it built in. NVRTC comes without cuda_fp16.h, so it shares this with the host compiler.
#include <reprise/narrow_float.h>
#include <reprise/type_traits.h>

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

struct __half_raw {
  unsigned short x;
};
struct __half2_raw {
  unsigned short x, y;
};

struct __half {
  __half() = default;
  template <class T, class = decltype(__reprise::half_bits(T{}))>
  __half(T x) : __x{__reprise::half_bits(x)} {}
  __half(__half_raw raw) : __x{raw.x} {}
  // Reductions through shared memory copy volatile halves. As templates, these leave the type trivial.
  template <class = void>
  __half(const volatile __half& other) : __x{other.__x} {}
  template <class = void>
  void operator=(const __half& other) volatile {
    __x = other.__x;
  }
  operator float() const { return __reprise::half_value(__x); }
  operator __half_raw() const { return {__x}; }

  unsigned short __x;
};

struct alignas(4) __half2 {
  __half2() = default;
  __half2(__half low, __half high) : x{low}, y{high} {}
  template <class T, class = __reprise::traits::enable_if_t<__reprise::traits::is_arithmetic_v<T>>>
  __half2(T both) : x{both}, y{both} {}
  __half2(__half2_raw raw) : x{__half_raw{raw.x}}, y{__half_raw{raw.y}} {}
  operator __half2_raw() const { return {x.__x, y.__x}; }

  __half x, y;
};

using half = __half;
using half2 = __half2;

inline __half __hfma(__half a, __half b, __half c) {
#if defined(__REPRISE_CPU__)
  return static_cast<double>(a) * static_cast<double>(b) + static_cast<double>(c);
#else
  asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(c.__x) : "h"(a.__x), "h"(b.__x));
  return c;
#endif
}

__REPRISE_NARROW_FLOAT(__half, __half2, half, half2)
__REPRISE_HALF_LONG_CONVERSIONS(__REPRISE_FALLBACK)

#endif

__REPRISE_NARROW_SHUFFLES(__half, __half2)
