#pragma once

// <hip/hip_complex.h>, which hipRTC has built in from version 6.
#include <reprise/fallback.h>

#ifndef HIP_INCLUDE_HIP_AMD_DETAIL_HIP_COMPLEX_H

typedef float2 hipFloatComplex, hipComplex;
typedef double2 hipDoubleComplex;

#define __REPRISE_COMPLEX(Complex, T, f)                                                                             \
  __REPRISE_FALLBACK Complex make_##Complex(T real, T imaginary) { return make_##T##2(real, imaginary); }            \
  __REPRISE_FALLBACK T hipCreal##f(Complex z) { return z.x; }                                                        \
  __REPRISE_FALLBACK T hipCimag##f(Complex z) { return z.y; }                                                        \
  __REPRISE_FALLBACK T hipCsqabs##f(Complex z) { return z.x * z.x + z.y * z.y; }                                     \
  __REPRISE_FALLBACK T hipCabs##f(Complex z) { return sqrt##f(hipCsqabs##f(z)); }                                    \
  __REPRISE_FALLBACK Complex hipConj##f(Complex z) { return make_##Complex(z.x, -z.y); }                             \
  __REPRISE_FALLBACK Complex hipCadd##f(Complex a, Complex b) { return make_##Complex(a.x + b.x, a.y + b.y); }       \
  __REPRISE_FALLBACK Complex hipCsub##f(Complex a, Complex b) { return make_##Complex(a.x - b.x, a.y - b.y); }       \
  __REPRISE_FALLBACK Complex hipCmul##f(Complex a, Complex b) {                                                      \
    return make_##Complex(a.x * b.x - a.y * b.y, a.y * b.x + a.x * b.y);                                             \
  }                                                                                                                  \
  __REPRISE_FALLBACK Complex hipCfma##f(Complex a, Complex b, Complex c) { return hipCadd##f(hipCmul##f(a, b), c); } \
  __REPRISE_FALLBACK Complex hipCdiv##f(Complex a, Complex b) {                                                      \
    const Complex product = hipCmul##f(a, hipConj##f(b));                                                            \
    return make_##Complex(product.x / hipCsqabs##f(b), product.y / hipCsqabs##f(b));                                 \
  }
__REPRISE_COMPLEX(hipFloatComplex, float, f)
__REPRISE_COMPLEX(hipDoubleComplex, double, )

__REPRISE_FALLBACK hipComplex make_hipComplex(float real, float imaginary) { return make_float2(real, imaginary); }
__REPRISE_FALLBACK hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex z) { return make_float2(z.x, z.y); }
__REPRISE_FALLBACK hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex z) { return make_double2(z.x, z.y); }

#endif
