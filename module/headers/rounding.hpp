#pragma once

// Conversions to integers, in each of the four rounding modes.
#include <reprise/fallback.h>

namespace __reprise {
/// As a GPU converts a whole number: it saturates, and NaN becomes 0.
template <class Integer>
__device__ Integer saturated(double x) {
  constexpr bool kIsSigned = static_cast<Integer>(-1) < 1;
  constexpr Integer kMost = ~0ull >> (64 - 8 * sizeof(Integer) + kIsSigned);
  constexpr Integer kLeast = kIsSigned ? -kMost - 1 : 0;
  if (x != x) return 0;
  return x >= static_cast<double>(kMost) ? kMost : x <= static_cast<double>(kLeast) ? kLeast : static_cast<Integer>(x);
}
}  // namespace __reprise

#define __REPRISE_TO_INTEGER(name, From, To)                                                     \
  __REPRISE_FALLBACK To name##_rn(From x) { return __reprise::saturated<To>(rint(double(x))); }  \
  __REPRISE_FALLBACK To name##_rz(From x) { return __reprise::saturated<To>(trunc(double(x))); } \
  __REPRISE_FALLBACK To name##_ru(From x) { return __reprise::saturated<To>(ceil(double(x))); }  \
  __REPRISE_FALLBACK To name##_rd(From x) { return __reprise::saturated<To>(floor(double(x))); }
