#pragma once

// Conversions in each of the four rounding modes, and sums that are halved. The macros define them, each function
// beginning with START. This includes nothing, because it comes before every source that hipRTC compiles.

namespace __reprise {

/// As a GPU converts a whole number: it saturates, and NaN becomes 0.
template <class Integer, class Real>
__device__ Integer saturated(Real x) {
  constexpr bool kIsSigned = static_cast<Integer>(-1) < 1;
  constexpr Integer kMost = ~0ull >> (64 - 8 * sizeof(Integer) + kIsSigned);
  constexpr Integer kLeast = kIsSigned ? -kMost - 1 : 0;
  if (x != x) return 0;
  return x >= static_cast<Real>(kMost) ? kMost : x <= static_cast<Real>(kLeast) ? kLeast : static_cast<Integer>(x);
}

/// A double as it is, and any narrower float as a float.
template <class T>
__device__ float widened(T x) {
  return x;
}
__device__ inline double widened(double x) { return x; }

/// The sign of `nearest - x`, or 0 for NaN.
template <class From>
__device__ int excess(double nearest, From x) {
  const double rounded = x;
  if (nearest != rounded) return (nearest > rounded) - (nearest < rounded);
  // Only a 64-bit integer can have lost digits, and it may have been rounded up to 2^63 or 2^64.
  if constexpr (sizeof(From) == 8 && static_cast<From>(0.5) == 0) {
    if (nearest == (static_cast<From>(-1) < 1 ? 0x1p63 : 0x1p64)) return 1;
    return (static_cast<From>(nearest) > x) - (static_cast<From>(nearest) < x);
  } else {
    return 0;
  }
}

/// `x`, rounded up if `toward` is 1 and down if it is -1.
template <class To, class From>
__device__ To rounded_toward(From x, int toward) {
  To nearest = static_cast<To>(x);
  if (excess(widened(nearest), x) != -toward) return nearest;
  // The next float has the next magnitude, which is the low bytes of a little-endian integer.
  unsigned long long bits = 0;
  memcpy(&bits, &nearest, sizeof nearest);
  bits += (x > 0) == (toward > 0) ? 1 : -1;
  memcpy(&nearest, &bits, sizeof nearest);
  return nearest;
}

}  // namespace __reprise

#define __REPRISE_TO_INTEGER(START, name, From, To)                                             \
  START To name##_rn(From x) { return __reprise::saturated<To>(rint(__reprise::widened(x))); }  \
  START To name##_rz(From x) { return __reprise::saturated<To>(trunc(__reprise::widened(x))); } \
  START To name##_ru(From x) { return __reprise::saturated<To>(ceil(__reprise::widened(x))); }  \
  START To name##_rd(From x) { return __reprise::saturated<To>(floor(__reprise::widened(x))); }

#define __REPRISE_TO_FLOAT(START, name, From, To)                             \
  START To name##_rn(From x) { return static_cast<To>(x); }                   \
  START To name##_ru(From x) { return __reprise::rounded_toward<To>(x, 1); }  \
  START To name##_rd(From x) { return __reprise::rounded_toward<To>(x, -1); } \
  START To name##_rz(From x) { return __reprise::rounded_toward<To>(x, x > 0 ? -1 : 1); }

#define __REPRISE_TO_FLOATS(START)                                    \
  __REPRISE_TO_FLOAT(START, __int2float, int, float)                  \
  __REPRISE_TO_FLOAT(START, __uint2float, unsigned, float)            \
  __REPRISE_TO_FLOAT(START, __ll2float, long long, float)             \
  __REPRISE_TO_FLOAT(START, __ull2float, unsigned long long, float)   \
  __REPRISE_TO_FLOAT(START, __double2float, double, float)            \
  __REPRISE_TO_FLOAT(START, __ll2double, long long, double)           \
  __REPRISE_TO_FLOAT(START, __ull2double, unsigned long long, double) \
  START double __int2double_rn(int x) { return x; }                   \
  START double __uint2double_rn(unsigned x) { return x; }

/// `one` is how the functions' names spell the 16-bit float One.
#define __REPRISE_NARROW_INTEGER(START, One, one, integer, Integer) \
  __REPRISE_TO_INTEGER(START, __##one##2##integer, One, Integer)    \
  __REPRISE_TO_FLOAT(START, __##integer##2##one, Integer, One)

#define __REPRISE_NARROW_CONVERSIONS(START, One, one)               \
  __REPRISE_TO_FLOAT(START, __float2##one, float, One)              \
  __REPRISE_NARROW_INTEGER(START, One, one, short, short)           \
  __REPRISE_NARROW_INTEGER(START, One, one, ushort, unsigned short) \
  __REPRISE_NARROW_INTEGER(START, One, one, int, int)               \
  __REPRISE_NARROW_INTEGER(START, One, one, uint, unsigned)

#define __REPRISE_HALF_LONG_CONVERSIONS(START)                 \
  __REPRISE_NARROW_INTEGER(START, __half, half, ll, long long) \
  __REPRISE_NARROW_INTEGER(START, __half, half, ull, unsigned long long)

#define __REPRISE_HALVED_SUMS(START)                                             \
  START int __hadd(int a, int b) { return (0ll + a + b) >> 1; }                  \
  START int __rhadd(int a, int b) { return (1ll + a + b) >> 1; }                 \
  START unsigned __uhadd(unsigned a, unsigned b) { return (0ull + a + b) >> 1; } \
  START unsigned __urhadd(unsigned a, unsigned b) { return (1ull + a + b) >> 1; }
