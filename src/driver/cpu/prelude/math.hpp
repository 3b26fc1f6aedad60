#pragma once

#include "language.hpp"

// The device's mathematical and atomic functions. Declaring the C library's here compiles three times as fast as
// including its header.

extern "C" {
#define __REPRISE_UNARY(name) \
  double name(double);        \
  float name##f(float);
#define __REPRISE_BINARY(name) \
  double name(double, double); \
  float name##f(float, float);
// clang-format off
__REPRISE_UNARY(fabs) __REPRISE_UNARY(floor) __REPRISE_UNARY(ceil) __REPRISE_UNARY(trunc) __REPRISE_UNARY(round)
__REPRISE_UNARY(rint) __REPRISE_UNARY(nearbyint) __REPRISE_UNARY(sqrt) __REPRISE_UNARY(cbrt) __REPRISE_UNARY(exp)
__REPRISE_UNARY(exp2) __REPRISE_UNARY(exp10) __REPRISE_UNARY(expm1) __REPRISE_UNARY(log) __REPRISE_UNARY(log2)
__REPRISE_UNARY(log10) __REPRISE_UNARY(log1p) __REPRISE_UNARY(erf) __REPRISE_UNARY(erfc) __REPRISE_UNARY(sin)
__REPRISE_UNARY(cos) __REPRISE_UNARY(tan) __REPRISE_UNARY(asin) __REPRISE_UNARY(acos) __REPRISE_UNARY(atan)
__REPRISE_UNARY(sinh) __REPRISE_UNARY(cosh) __REPRISE_UNARY(tanh) __REPRISE_UNARY(asinh) __REPRISE_UNARY(acosh)
__REPRISE_UNARY(atanh) __REPRISE_UNARY(lgamma) __REPRISE_UNARY(tgamma)
__REPRISE_BINARY(fmin) __REPRISE_BINARY(fmax) __REPRISE_BINARY(fmod) __REPRISE_BINARY(pow) __REPRISE_BINARY(atan2)
__REPRISE_BINARY(hypot) __REPRISE_BINARY(copysign) __REPRISE_BINARY(remainder)
double fma(double, double, double);
float fmaf(float, float, float);
// clang-format on
int printf(const char*, ...);
void* memcpy(void*, const void*, size_t);
void* memset(void*, int, size_t);
}

__forceinline__ float rsqrtf(float x) { return 1 / sqrtf(x); }
__forceinline__ double rsqrt(double x) { return 1 / sqrt(x); }
__forceinline__ float __fdividef(float a, float b) { return a / b; }
#define __expf expf
#define __logf logf
#define __sinf sinf
#define __cosf cosf
#define __powf powf

__forceinline__ bool isnan(double x) { return __builtin_isnan(x); }
__forceinline__ bool isinf(double x) { return __builtin_isinf(x) != 0; }
__forceinline__ bool isfinite(double x) { return __builtin_isfinite(x); }

#define __REPRISE_MIN_MAX(T)                                \
  __forceinline__ T min(T a, T b) { return b < a ? b : a; } \
  __forceinline__ T max(T a, T b) { return a < b ? b : a; }
__REPRISE_MIN_MAX(int)
__REPRISE_MIN_MAX(unsigned)
__REPRISE_MIN_MAX(long)
__REPRISE_MIN_MAX(unsigned long)
__REPRISE_MIN_MAX(long long)
__REPRISE_MIN_MAX(unsigned long long)
__forceinline__ float min(float a, float b) { return fminf(a, b); }
__forceinline__ float max(float a, float b) { return fmaxf(a, b); }
__forceinline__ double min(double a, double b) { return fmin(a, b); }
__forceinline__ double max(double a, double b) { return fmax(a, b); }

__forceinline__ int __float_as_int(float x) { return __reprise::bits_as<int>(x); }
__forceinline__ unsigned __float_as_uint(float x) { return __reprise::bits_as<unsigned>(x); }
__forceinline__ float __int_as_float(int x) { return __reprise::bits_as<float>(x); }
__forceinline__ float __uint_as_float(unsigned x) { return __reprise::bits_as<float>(x); }
__forceinline__ int __popc(unsigned x) { return __builtin_popcount(x); }
__forceinline__ int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__forceinline__ int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
__forceinline__ int __ffs(int x) { return __builtin_ffs(x); }
__forceinline__ unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }

namespace __reprise {

template <class T>
struct Same {
  using Type = T;
};

template <class T, class Update>
T update_atomically(T* address, Update update) {
  T old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  for (T next = update(old);
       !__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {
    next = update(old);
  }
  return old;
}

}  // namespace __reprise

#define __REPRISE_ATOMIC(name, ...)                                                                         \
  template <class T>                                                                                        \
  T name(T* address, typename __reprise::Same<T>::Type x) {                                                 \
    return __reprise::update_atomically(address, [x]([[maybe_unused]] T old) -> T { return __VA_ARGS__; }); \
  }
__REPRISE_ATOMIC(atomicAdd, old + x)
__REPRISE_ATOMIC(atomicSub, old - x)
__REPRISE_ATOMIC(atomicMin, min(old, x))
__REPRISE_ATOMIC(atomicMax, max(old, x))
__REPRISE_ATOMIC(atomicAnd, (old & x))
__REPRISE_ATOMIC(atomicOr, old | x)
__REPRISE_ATOMIC(atomicXor, old ^ x)
__REPRISE_ATOMIC(atomicExch, x)

template <class T>
T atomicCAS(T* address, typename __reprise::Same<T>::Type expected, typename __reprise::Same<T>::Type x) {
  __atomic_compare_exchange(address, &expected, &x, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
