#pragma once

#include "kernels/core/activations.hpp"

// Cheaper functions, for results that are then rounded to 16 bits. A few units in a float's last place are never seen
// there. passes/settle_precision.cpp decides where they serve.
namespace rp {

/// 2 to the power x. A subnormal result may be flushed to zero, so this is for terms of a sum.
RP_DEVICE float power_of_two(float x) {
#if defined(__CUDA_ARCH__)
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
#elif defined(RP_AMD_GPU) && __clang_major__ >= 17
  return __builtin_amdgcn_exp2f(x);
#else
  return ::exp2f(x);
#endif
}

/// 1 / x. A subnormal result may be flushed to zero.
RP_DEVICE float inverse(float x) {
#if defined(__CUDA_ARCH__)
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
#elif defined(RP_AMD_GPU)
  return __builtin_amdgcn_rcpf(x);
#else
  return 1 / x;
#endif
}

/// exp(x / 2) squared, which gives subnormal results without a branch.
RP_DEVICE float quick_exp(float x) {
  const float root = power_of_two(x * 0.72134752f);
  return root * root;
}

/// If `b` is loop-invariant, this costs two multiplications for each `a`. The scale keeps 1 / b in the normal range.
RP_DEVICE float quick_div(float a, float b) {
  const float scale = abs(b) < 0x1p-100f ? 0x1p60f : abs(b) > 0x1p100f ? 0x1p-60f : 1;
  return a * inverse(b * scale) * scale;
}

RP_DEVICE float quick_sigmoid(float x) { return inverse(1 + power_of_two(x * -1.44269504f)); }

RP_DEVICE float quick_sqrt(float x) {
#if defined(__CUDA_ARCH__)
  float root;
  asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(x));
  return root;
#elif defined(RP_AMD_GPU)
  // The instruction takes a subnormal operand for zero.
  const bool is_small = x < 0x1p-100f;
  return __builtin_amdgcn_sqrtf(is_small ? x * 0x1p32f : x) * (is_small ? 0x1p-16f : 1);
#else
  return sqrt(x);
#endif
}

/// Uses a polynomial near zero, where the formula with exp would lose its digits to cancellation.
RP_DEVICE float quick_tanh(float x) {
  const float far = ::fmaf(inverse(1 + power_of_two(x * 2.88539008f)), -2, 1);
  const float square = x * x;
  return square < 0.02f ? x * polynomial(square, 1, -0.333333333f, 0.1324f) : far;
}

/// 1 + erf(x), to 4e-7. The negative tail does not cancel: down to -2.7 it is within 1e-5 of its own size.
RP_DEVICE float quick_erf_plus_one(float x) {
  const float a = abs(x);
  const float tail = power_of_two(a * polynomial(a, -1.6279186f, -0.918267727f, -0.14918606f, 0.0297509357f,
                                                 -0.00239507458f, -0.000564902439f, 0.00018129684f, -1.56259448e-05f));
  return x < 0 ? tail : 2 - tail;
}

}  // namespace rp
