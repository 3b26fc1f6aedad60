#pragma once

// hipRTC's maths beyond <cmath>'s common functions. NVRTC has nearly all of it built in.
#include <reprise/fallback.h>
#include <reprise/type_traits.h>

#if defined(__REPRISE_CPU__)

extern "C" {
#define __REPRISE_FROM_LIBRARY(Result, FloatResult, name, parameters, float_parameters) \
  Result name parameters;                                                               \
  FloatResult name##f float_parameters;
// clang-format off
__REPRISE_UNARY(logb) __REPRISE_UNARY(j0) __REPRISE_UNARY(j1) __REPRISE_UNARY(y0) __REPRISE_UNARY(y1)
__REPRISE_BINARY(fdim) __REPRISE_BINARY(nextafter)
__REPRISE_FROM_LIBRARY(double, float, jn, (int, double), (int, float))
__REPRISE_FROM_LIBRARY(double, float, yn, (int, double), (int, float))
__REPRISE_FROM_LIBRARY(double, float, scalbn, (double, int), (float, int))
__REPRISE_FROM_LIBRARY(double, float, scalbln, (double, long), (float, long))
__REPRISE_FROM_LIBRARY(double, float, remquo, (double, double, int*), (float, float, int*))
__REPRISE_FROM_LIBRARY(double, float, nan, (const char*), (const char*))
__REPRISE_FROM_LIBRARY(int, int, ilogb, (double), (float))
__REPRISE_FROM_LIBRARY(long, long, lrint, (double), (float))
__REPRISE_FROM_LIBRARY(long, long, lround, (double), (float))
__REPRISE_FROM_LIBRARY(long long, long long, llrint, (double), (float))
__REPRISE_FROM_LIBRARY(long long, long long, llround, (double), (float))
    // clang-format on
    long labs(long);
long long llabs(long long);
}

namespace __reprise {

/// The x for which erfc(x) = y, where 0 < y <= 1. Newton's method converges from above, since log erfc is concave.
inline double inverse_of_erfc(double y) {
  long double x = __builtin_sqrtl(-__builtin_logl(y));
  for (int step = 0; step < 12; ++step) {
    const long double tail = __builtin_erfcl(x);
    x += __builtin_logl(tail / y) * tail * __builtin_expl(x * x) * 0.886226925452758013649L;
  }
  return x;
}

/// The power series of the modified Bessel function. Its terms have one sign, so nothing cancels.
inline double bessel_i(int order, double x) {
  long double term = order == 0 ? 1 : x / 2.0L;
  long double sum = term;
  for (int k = 1; __builtin_fabsl(term) > __builtin_fabsl(sum) * 1e-20L; ++k) {
    term *= x / 2.0L * x / 2 / k / (k + order);
    sum += term;
  }
  return x != x ? x : sum;
}

template <class T>
double length(int count, const T* values) {
  double result = 0;
  for (int index = 0; index < count; ++index) result = hypot(result, static_cast<double>(values[index]));
  return result;
}

}  // namespace __reprise

// Each of these computes in double, and has a float form that rounds the result.
#define __REPRISE_SPECIAL(name, ...)                                                 \
  __REPRISE_FALLBACK double name(double x) { __VA_ARGS__; }                          \
  __REPRISE_FALLBACK float name##f(float x) { return name(static_cast<double>(x)); } \
  __REPRISE_FLOAT_UNARY(name)
// Reducing the argument first makes the zeros exact.
__REPRISE_SPECIAL(sinpi, const double turn = remainder(x, 2.0);
                  return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1.0, turn) - turn : turn)))
__REPRISE_SPECIAL(cospi, return sinpi(0.5 - fabs(remainder(x, 2.0))))
__REPRISE_SPECIAL(rcbrt, return 1 / cbrt(x))
__REPRISE_SPECIAL(erfcinv, if (x == 0 || x == 2) return (1 - x) * INFINITY;
                  return x > 1 ? -__reprise::inverse_of_erfc(2 - x) : __reprise::inverse_of_erfc(x))
// 1 - |x| has lost the low bits of a small x, which a step of Newton's method on erf restores.
__REPRISE_SPECIAL(erfinv, const double y = copysign(erfcinv(1 - fabs(x)), x);
                  return fabs(x) < 0.5 ? y - (erf(y) - x) * exp(y * y) * 0.88622692545275801 : y)
__REPRISE_SPECIAL(erfcx, if (x < 100) return __builtin_expl(1.0L * x * x) * __builtin_erfcl(x);
                  const double u = 0.5 / x / x;
                  return (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u)))) * 0.56418958354775629 / x)
__REPRISE_SPECIAL(normcdf, return __builtin_erfcl(x * -0.707106781186547524401L) / 2)
__REPRISE_SPECIAL(normcdfinv, return -M_SQRT2 * erfcinv(2 * x))
__REPRISE_SPECIAL(cyl_bessel_i0, return __reprise::bessel_i(0, x))
__REPRISE_SPECIAL(cyl_bessel_i1, return __reprise::bessel_i(1, x))

#define __REPRISE_IN_EACH_PRECISION(T, f)                                                                        \
  __REPRISE_FALLBACK void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); }         \
  __REPRISE_FALLBACK T rhypot##f(T a, T b) { return 1 / hypot(double{a}, double{b}); }                           \
  __REPRISE_FALLBACK T norm##f(int count, const T* values) { return __reprise::length(count, values); }          \
  __REPRISE_FALLBACK T rnorm##f(int count, const T* values) { return 1 / __reprise::length(count, values); }     \
  __REPRISE_FALLBACK T norm4d##f(T a, T b, T c, T d) { return hypot(hypot(double{a}, b), hypot(double{c}, d)); } \
  __REPRISE_FALLBACK T rnorm4d##f(T a, T b, T c, T d) { return 1 / norm4d(a, b, c, d); }                         \
  __REPRISE_FALLBACK T norm3d##f(T a, T b, T c) { return norm4d(a, b, c, 0); }                                   \
  __REPRISE_FALLBACK T rnorm3d##f(T a, T b, T c) { return rnorm4d(a, b, c, 0); }                                 \
  __REPRISE_FALLBACK int __isnan##f(T x) { return isnan(x); }                                                    \
  __REPRISE_FALLBACK int __isinf##f(T x) { return isinf(x); }                                                    \
  __REPRISE_FALLBACK int __finite##f(T x) { return isfinite(x); }                                                \
  __REPRISE_FALLBACK int __signbit##f(T x) { return signbit(x); }
__REPRISE_IN_EACH_PRECISION(double, )
__REPRISE_IN_EACH_PRECISION(float, f)
__REPRISE_FALLBACK float fdividef(float a, float b) { return a / b; }

// clang-format off
__REPRISE_FLOAT_UNARY(asinh) __REPRISE_FLOAT_UNARY(acosh) __REPRISE_FLOAT_UNARY(atanh) __REPRISE_FLOAT_UNARY(exp10)
__REPRISE_FLOAT_UNARY(lgamma) __REPRISE_FLOAT_UNARY(tgamma) __REPRISE_FLOAT_UNARY(logb) __REPRISE_FLOAT_UNARY(nearbyint)
__REPRISE_FLOAT_BINARY(fdim) __REPRISE_FLOAT_BINARY(nextafter) __REPRISE_FLOAT_BINARY(remainder)
    // clang-format on
    __REPRISE_FALLBACK float fma(float a, float b, float c) {
  return fmaf(a, b, c);
}
__REPRISE_FALLBACK float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
__REPRISE_FALLBACK float frexp(float x, int* exponent) { return frexpf(x, exponent); }
__REPRISE_FALLBACK float modf(float x, float* whole) { return modff(x, whole); }
__REPRISE_FALLBACK void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
__REPRISE_FALLBACK void sincospi(float x, float* sine, float* cosine) { sincospif(x, sine, cosine); }

namespace __reprise {
/// What C++ converts two different arithmetic types to.
template <class A, class B>
using Mixed = traits::enable_if_t<!traits::is_same_v<A, B> && traits::is_arithmetic_v<A> && traits::is_arithmetic_v<B>,
                                  decltype(A{} + B{})>;
}  // namespace __reprise
// HIP compares the values themselves, so a negative integer is less than any unsigned one.
template <class A, class B, class Common = __reprise::Mixed<A, B>>
Common min(A a, B b) {
  return a != a || static_cast<long double>(b) < a ? static_cast<Common>(b) : static_cast<Common>(a);
}
template <class A, class B, class Common = __reprise::Mixed<A, B>>
Common max(A a, B b) {
  return a != a || static_cast<long double>(b) > a ? static_cast<Common>(b) : static_cast<Common>(a);
}

#endif

#if defined(__REPRISE_CPU__) || defined(__CUDACC_RTC__)
__REPRISE_FALLBACK double powi(double x, int n) { return pow(x, static_cast<double>(n)); }
__REPRISE_FALLBACK float powif(float x, int n) { return powi(x, n); }
__REPRISE_FALLBACK bool isnormal(double x) { return isfinite(x) && fabs(x) >= DBL_MIN; }
__REPRISE_FALLBACK bool isnormal(float x) { return isfinite(x) && fabsf(x) >= FLT_MIN; }
__REPRISE_FALLBACK bool isgreater(double a, double b) { return a > b; }
__REPRISE_FALLBACK bool isgreaterequal(double a, double b) { return a >= b; }
__REPRISE_FALLBACK bool isless(double a, double b) { return a < b; }
__REPRISE_FALLBACK bool islessequal(double a, double b) { return a <= b; }
__REPRISE_FALLBACK bool islessgreater(double a, double b) { return a < b || a > b; }
__REPRISE_FALLBACK bool isunordered(double a, double b) { return a != a || b != b; }
#endif
