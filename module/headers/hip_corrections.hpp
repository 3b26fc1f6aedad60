#pragma once

// Comes before every source that hipRTC compiles, and replaces those of its built-in functions that give wrong results.
// In 6.3.3 the signed halved sums are 0 or 1, the unsigned ones overflow, and conversions between halves and integers
// ignore their rounding mode. In 5.2 conversions to float and double ignore it too.
#if defined(__HIP__)
#include <reprise/rounding.h>

// Of two functions with one signature, Clang calls the one that has this attribute.
#define __REPRISE_PREFERRED __attribute__((enable_if(true, ""))) __device__ inline

__REPRISE_HALVED_SUMS(__REPRISE_PREFERRED)
__REPRISE_TO_FLOATS(__REPRISE_PREFERRED)
__REPRISE_NARROW_CONVERSIONS(__REPRISE_PREFERRED, __half, half)
__REPRISE_HALF_LONG_CONVERSIONS(__REPRISE_PREFERRED)
#endif
