#pragma once

// What __half and __hip_bfloat16 have in common. A float has enough extra bits that computing in float and then
// rounding gives the correctly rounded result in either.
#include <reprise/fallback.h>
#include <reprise/rounding.h>

#define __REPRISE_NARROW_OPERATOR(One, Two, op, name, name2)                            \
  __REPRISE_FALLBACK One operator op(One a, One b) { return float(a) op float(b); }     \
  __REPRISE_FALLBACK Two operator op(Two a, Two b) { return {a.x op b.x, a.y op b.y}; } \
  __REPRISE_FALLBACK One& operator op##=(One& a, One b) { return a = a op b; }          \
  __REPRISE_FALLBACK Two& operator op##=(Two& a, Two b) { return a = a op b; }          \
  __REPRISE_FALLBACK One name(One a, One b) { return a op b; }                          \
  __REPRISE_FALLBACK Two name2(Two a, Two b) { return a op b; }                         \
  __REPRISE_FALLBACK One name##_sat(One a, One b) { return __saturatef(a op b); }       \
  __REPRISE_FALLBACK Two name2##_sat(Two a, Two b) { return {name##_sat(a.x, b.x), name##_sat(a.y, b.y)}; }

#define __REPRISE_NARROW_FUNCTION(One, Two, name, name2, function)  \
  __REPRISE_FALLBACK One name(One a) { return function(float(a)); } \
  __REPRISE_FALLBACK Two name2(Two a) { return {name(a.x), name(a.y)}; }

#define __REPRISE_NARROW_TEST(One, Two, name, ...)                             \
  __REPRISE_FALLBACK bool __h##name(One left, One right) {                     \
    const float a = left, b = right;                                           \
    return __VA_ARGS__;                                                        \
  }                                                                            \
  __REPRISE_FALLBACK Two __h##name##2(Two a, Two b) {                          \
    return {One(float(__h##name(a.x, b.x))), One(float(__h##name(a.y, b.y)))}; \
  }                                                                            \
  __REPRISE_FALLBACK bool __hb##name##2(Two a, Two b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
// The form that ends in u is also true if either value is NaN.
#define __REPRISE_NARROW_COMPARISON(One, Two, name, ...) \
  __REPRISE_NARROW_TEST(One, Two, name, __VA_ARGS__)     \
  __REPRISE_NARROW_TEST(One, Two, name##u, a != a || b != b || (__VA_ARGS__))

#define __REPRISE_NARROW_CHOICE(One, Two, name, function)                                                    \
  __REPRISE_FALLBACK One name(One a, One b) { return function(a, b); }                                       \
  __REPRISE_FALLBACK One name##_nan(One a, One b) { return __hisnan(a) ? a : __hisnan(b) ? b : name(a, b); } \
  __REPRISE_FALLBACK Two name##2(Two a, Two b) { return {name(a.x, b.x), name(a.y, b.y)}; }

/// `one` and `two` are how the functions' names spell the types. The type's own __hfma comes first.
#define __REPRISE_NARROW_FLOAT(One, Two, one, two)                                                                \
  __REPRISE_FALLBACK unsigned short __##one##_as_ushort(One x) { return __reprise::bit_cast<unsigned short>(x); } \
  __REPRISE_FALLBACK short __##one##_as_short(One x) { return __reprise::bit_cast<short>(x); }                    \
  __REPRISE_FALLBACK One __ushort_as_##one(unsigned short bits) { return __reprise::bit_cast<One>(bits); }        \
  __REPRISE_FALLBACK One __short_as_##one(short bits) { return __reprise::bit_cast<One>(bits); }                  \
  __REPRISE_FALLBACK One __float2##one(float x) { return x; }                                                     \
  __REPRISE_FALLBACK One __double2##one(double x) { return x; }                                                   \
  __REPRISE_FALLBACK float __##one##2float(One x) { return x; }                                                   \
  __REPRISE_NARROW_CONVERSIONS(__REPRISE_FALLBACK, One, one)                                                      \
  __REPRISE_FALLBACK Two make_##two(One x, One y) { return {x, y}; }                                              \
  __REPRISE_FALLBACK Two __halves2##two(One x, One y) { return {x, y}; }                                          \
  __REPRISE_FALLBACK Two __##one##2##two(One x) { return {x, x}; }                                                \
  __REPRISE_FALLBACK Two __float2##two##_rn(float x) { return {x, x}; }                                           \
  __REPRISE_FALLBACK Two __floats2##two##_rn(float x, float y) { return {x, y}; }                                 \
  __REPRISE_FALLBACK Two __float22##two##_rn(float2 x) { return {float(x.x), float(x.y)}; }                       \
  __REPRISE_FALLBACK float2 __##two##2float2(Two x) { return make_float2(x.x, x.y); }                             \
  __REPRISE_FALLBACK One __low2##one(Two x) { return x.x; }                                                       \
  __REPRISE_FALLBACK One __high2##one(Two x) { return x.y; }                                                      \
  __REPRISE_FALLBACK Two __low2##two(Two x) { return {x.x, x.x}; }                                                \
  __REPRISE_FALLBACK Two __high2##two(Two x) { return {x.y, x.y}; }                                               \
  __REPRISE_FALLBACK Two __lows2##two(Two a, Two b) { return {a.x, b.x}; }                                        \
  __REPRISE_FALLBACK Two __highs2##two(Two a, Two b) { return {a.y, b.y}; }                                       \
  __REPRISE_FALLBACK float __low2float(Two x) { return x.x; }                                                     \
  __REPRISE_FALLBACK float __high2float(Two x) { return x.y; }                                                    \
  __REPRISE_FALLBACK Two __lowhigh2highlow(Two x) { return {x.y, x.x}; }                                          \
  __REPRISE_NARROW_OPERATOR(One, Two, +, __hadd, __hadd2)                                                         \
  __REPRISE_NARROW_OPERATOR(One, Two, -, __hsub, __hsub2)                                                         \
  __REPRISE_NARROW_OPERATOR(One, Two, *, __hmul, __hmul2)                                                         \
  __REPRISE_NARROW_OPERATOR(One, Two, /, __hdiv, __h2div)                                                         \
  __REPRISE_FALLBACK One& operator++(One& a) { return a += One(1); }                                              \
  __REPRISE_FALLBACK One& operator--(One& a) { return a -= One(1); }                                              \
  __REPRISE_FALLBACK One operator++(One& a, int) {                                                                \
    const One old = a;                                                                                            \
    return ++a, old;                                                                                              \
  }                                                                                                               \
  __REPRISE_FALLBACK One operator--(One& a, int) {                                                                \
    const One old = a;                                                                                            \
    return --a, old;                                                                                              \
  }                                                                                                               \
  __REPRISE_FALLBACK Two __hfma2(Two a, Two b, Two c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }  \
  __REPRISE_FALLBACK One __hfma_sat(One a, One b, One c) { return __saturatef(__hfma(a, b, c)); }                 \
  __REPRISE_FALLBACK Two __hfma2_sat(Two a, Two b, Two c) {                                                       \
    return {__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)};                                                \
  }                                                                                                               \
  __REPRISE_NARROW_FUNCTION(One, Two, operator+, operator+, +)                                                    \
  __REPRISE_NARROW_FUNCTION(One, Two, operator-, operator-, -)                                                    \
  __REPRISE_NARROW_FUNCTION(One, Two, __hneg, __hneg2, -)                                                         \
  __REPRISE_NARROW_FUNCTION(One, Two, __habs, __habs2, fabsf)                                                     \
  __REPRISE_NARROW_FUNCTION(One, Two, hrcp, h2rcp, 1 /)                                                           \
  __REPRISE_NARROW_FUNCTION(One, Two, hsqrt, h2sqrt, sqrtf)                                                       \
  __REPRISE_NARROW_FUNCTION(One, Two, hrsqrt, h2rsqrt, rsqrtf)                                                    \
  __REPRISE_NARROW_FUNCTION(One, Two, hexp, h2exp, expf)                                                          \
  __REPRISE_NARROW_FUNCTION(One, Two, hexp2, h2exp2, exp2f)                                                       \
  __REPRISE_NARROW_FUNCTION(One, Two, hexp10, h2exp10, exp10f)                                                    \
  __REPRISE_NARROW_FUNCTION(One, Two, hlog, h2log, logf)                                                          \
  __REPRISE_NARROW_FUNCTION(One, Two, hlog2, h2log2, log2f)                                                       \
  __REPRISE_NARROW_FUNCTION(One, Two, hlog10, h2log10, log10f)                                                    \
  __REPRISE_NARROW_FUNCTION(One, Two, hsin, h2sin, sinf)                                                          \
  __REPRISE_NARROW_FUNCTION(One, Two, hcos, h2cos, cosf)                                                          \
  __REPRISE_NARROW_FUNCTION(One, Two, hfloor, h2floor, floorf)                                                    \
  __REPRISE_NARROW_FUNCTION(One, Two, hceil, h2ceil, ceilf)                                                       \
  __REPRISE_NARROW_FUNCTION(One, Two, htrunc, h2trunc, truncf)                                                    \
  __REPRISE_NARROW_FUNCTION(One, Two, hrint, h2rint, rintf)                                                       \
  __REPRISE_NARROW_COMPARISON(One, Two, eq, a == b)                                                               \
  __REPRISE_NARROW_COMPARISON(One, Two, ne, a<b || a> b)                                                          \
  __REPRISE_NARROW_COMPARISON(One, Two, lt, a < b)                                                                \
  __REPRISE_NARROW_COMPARISON(One, Two, le, a <= b)                                                               \
  __REPRISE_NARROW_COMPARISON(One, Two, gt, a > b)                                                                \
  __REPRISE_NARROW_COMPARISON(One, Two, ge, a >= b)                                                               \
  __REPRISE_FALLBACK bool operator==(Two a, Two b) { return __hbeq2(a, b); }                                      \
  __REPRISE_FALLBACK bool operator!=(Two a, Two b) { return __hbneu2(a, b); }                                     \
  __REPRISE_FALLBACK bool operator<(Two a, Two b) { return __hblt2(a, b); }                                       \
  __REPRISE_FALLBACK bool operator<=(Two a, Two b) { return __hble2(a, b); }                                      \
  __REPRISE_FALLBACK bool operator>(Two a, Two b) { return __hbgt2(a, b); }                                       \
  __REPRISE_FALLBACK bool operator>=(Two a, Two b) { return __hbge2(a, b); }                                      \
  __REPRISE_FALLBACK bool __hisnan(One x) { return isnan(float(x)); }                                             \
  __REPRISE_FALLBACK bool __hisinf(One x) { return isinf(float(x)); }                                             \
  __REPRISE_FALLBACK Two __hisnan2(Two x) { return __hneu2(x, x); }                                               \
  __REPRISE_NARROW_CHOICE(One, Two, __hmin, fminf)                                                                \
  __REPRISE_NARROW_CHOICE(One, Two, __hmax, fmaxf)

// Shuffles and atomic sums of 16-bit floats. The cpu provider's take any type already.
#if !defined(__REPRISE_CPU__)
namespace __reprise {
/// `Bits` names a type only for a 16-bit float or a pair of them.
template <class T>
struct Narrow {};
}  // namespace __reprise

#define __REPRISE_NARROW_SHUFFLES(One, Two) \
  template <>                               \
  struct __reprise::Narrow<One> {           \
    using Bits = unsigned short;            \
  };                                        \
  template <>                               \
  struct __reprise::Narrow<Two> {           \
    using Bits = unsigned;                  \
  };

/// By compare-and-swap on the word that holds the value.
template <class T, class = typename __reprise::Narrow<T>::Bits>
__device__ T atomicAdd(T* address, decltype(T{}) x) {
  const size_t offset = reinterpret_cast<size_t>(address) % 4;
  auto* word = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(address) - offset);
  for (unsigned expected = *word;;) {
    T old;
    memcpy(&old, reinterpret_cast<char*>(&expected) + offset, sizeof old);
    const T sum = old + x;
    unsigned next = expected;
    memcpy(reinterpret_cast<char*>(&next) + offset, &sum, sizeof sum);
    const unsigned seen = atomicCAS(word, expected, next);
    if (seen == expected) return old;
    expected = seen;
  }
}
#if defined(__HIP__)
template <class T, class = typename __reprise::Narrow<T>::Bits>
__device__ T unsafeAtomicAdd(T* address, decltype(T{}) x) {
  return atomicAdd(address, x);
}
#endif

// These are templates so that plain numbers, which convert implicitly to 16-bit floats, never select them.
#define __REPRISE_NARROW_SHUFFLE(name, parameters, arguments)          \
  template <class T, class Bits = typename __reprise::Narrow<T>::Bits> \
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
  __REPRISE_NARROW_SHUFFLE(name##_sync, (unsigned lanes, T x, int source, int width = 32), (lanes, word, source, width))
#else
#define __REPRISE_SHUFFLE(name) \
  __REPRISE_NARROW_SHUFFLE(name, (T x, int source, int width = warpSize), (word, source, width))
#endif
__REPRISE_SHUFFLE(__shfl)
__REPRISE_SHUFFLE(__shfl_xor)
__REPRISE_SHUFFLE(__shfl_up)
__REPRISE_SHUFFLE(__shfl_down)
#else
#define __REPRISE_NARROW_SHUFFLES(One, Two)
#endif
