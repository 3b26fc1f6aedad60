#pragma once

// What kernels use of <cstdint>, <cstddef>, <climits>, <cfloat>, <cmath> and <cstdio>. NVRTC has no such headers, and
// the system's clash with hipRTC's own declarations. The 64-bit types are `long long`, as hipRTC has them.

#define __REPRISE_INTEGERS             \
  typedef signed char int8_t;          \
  typedef unsigned char uint8_t;       \
  typedef short int16_t;               \
  typedef unsigned short uint16_t;     \
  typedef int int32_t;                 \
  typedef unsigned uint32_t;           \
  typedef long long int64_t;           \
  typedef unsigned long long uint64_t; \
  typedef long intptr_t, ptrdiff_t;    \
  typedef unsigned long uintptr_t, size_t;
__REPRISE_INTEGERS

#ifndef NULL
#define NULL nullptr
#endif
#ifndef INT8_MAX
#define INT8_MAX 127
#define INT8_MIN (-128)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-32768)
#define UINT16_MAX 65535
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295U
#define INT64_MAX 9223372036854775807LL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ULL
#endif
#ifndef INT_MAX
#define INT_MAX INT32_MAX
#endif
#ifndef INT_MIN
#define INT_MIN INT32_MIN
#define UINT_MAX UINT32_MAX
#define LLONG_MAX INT64_MAX
#define LLONG_MIN INT64_MIN
#define ULLONG_MAX UINT64_MAX
#endif
#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#define M_E 2.71828182845904523536
#define M_LN2 0.69314718055994530942
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#endif
#if !defined(INFINITY) && defined(__CUDACC_RTC__)
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#elif !defined(INFINITY)
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#endif

// clang-format off
#define __REPRISE_EACH_UNARY(X)                                                                                   \
  X(fabs) X(floor) X(ceil) X(trunc) X(round) X(rint) X(sqrt) X(cbrt) X(exp) X(exp2) X(expm1) X(log) X(log2)       \
  X(log10) X(log1p) X(erf) X(erfc) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh)
// clang-format on
#define __REPRISE_EACH_BINARY(X) X(fmin) X(fmax) X(fmod) X(pow) X(atan2) X(hypot) X(copysign)

#if defined(__REPRISE_CPU__)
// The GPU compilers have these overloads built in. As templates they leave integers and mixed types to the doubles'.
namespace __reprise {
template <class... T>
struct AllFloat {};
template <>
struct AllFloat<float> {
  using Type = float;
};
template <>
struct AllFloat<float, float> : AllFloat<float> {};
}  // namespace __reprise
#define __REPRISE_FLOAT_UNARY(name)                 \
  template <class T>                                \
  typename __reprise::AllFloat<T>::Type name(T x) { \
    return name##f(x);                              \
  }
#define __REPRISE_FLOAT_BINARY(name)                        \
  template <class T, class U>                               \
  typename __reprise::AllFloat<T, U>::Type name(T x, U y) { \
    return name##f(x, y);                                   \
  }
__REPRISE_EACH_UNARY(__REPRISE_FLOAT_UNARY)
__REPRISE_EACH_BINARY(__REPRISE_FLOAT_BINARY)
__REPRISE_FLOAT_UNARY(rsqrt)
inline int abs(int x) { return x < 0 ? -x : x; }
inline long abs(long x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline float abs(float x) { return fabsf(x); }
inline double abs(double x) { return fabs(x); }
inline bool signbit(double x) { return __builtin_signbit(x) != 0; }
extern "C" {
void sincosf(float, float*, float*);
void sincos(double, double*, double*);
float ldexpf(float, int);
double ldexp(double, int);
float frexpf(float, int*);
double frexp(double, int*);
float modff(float, float*);
double modf(double, double*);
long lrintf(float);
long lroundf(float);
}
#endif

namespace std {
__REPRISE_INTEGERS
#define __REPRISE_USING(name) using ::name;
__REPRISE_EACH_UNARY(__REPRISE_USING)
__REPRISE_EACH_BINARY(__REPRISE_USING)
using ::abs;
using ::fma;
using ::isfinite;
using ::isinf;
using ::isnan;
}  // namespace std
