#pragma once

#include "kernels/core/scalar.hpp"

// Activations that are accurate to 4 ULP in float. They avoid expf, which may be 2 ULP off on a GPU, and carry their
// arguments in two floats, since rounding an argument can cost 100 ULP in a tail. They use only operations that every
// device rounds alike.
namespace rp {

template <class... Rest>
RP_DEVICE float polynomial(float x, float lowest, Rest... higher) {
  if constexpr (sizeof...(Rest) == 0) {
    return lowest;
  } else {
    return ::fmaf(polynomial(x, higher...), x, lowest);
  }
}

/// exp(-(high + low)), where high is not negative and low is far smaller.
class Decay {
 public:
  RP_DEVICE explicit Decay(float high, float low = 0) {
    const bool is_zero = !(high < 170);
    high = is_zero ? 0 : high;
    const float halvings = ::rintf(high * 1.44269504f);
    const float r = ::fmaf(halvings, 0.693145752f, -high) + ::fmaf(halvings, 1.42860682e-6f, is_zero ? 0 : -low);
    excess_ = ::fmaf(r * r, polynomial(r, 0.5f, 0.166665152f, 0.0416664556f, 0.00836923346f, 0.0013935765f), r);
    const int count = static_cast<int>(halvings);
    first_ = is_zero ? 0 : bit_cast<float>((127 - count / 2) << 23);
    second_ = bit_cast<float>((127 - count + count / 2) << 23);
  }

  /// The power of two goes in last, so that a product in range never passes through a subnormal number.
  RP_DEVICE float times(float x) const { return ::fmaf(x * first_, excess_, x * first_) * second_; }

 private:
  float excess_;  ///< The value is (1 + excess_) * first_ * second_.
  float first_;
  float second_;
};

/// x / (1 + exp(-(high + low)))
RP_DEVICE float gated(float x, float high, float low) {
  const Decay decay{abs(high), high < 0 ? -low : low};
  return (high < 0 ? decay.times(x) : x) / (1 + decay.times(1));
}

RP_DEVICE float sigmoid(float x) { return gated(x == x ? 1 : x, x, 0); }

RP_DEVICE float swish(float x, float alpha) {
  const float high = x * alpha;
  return gated(high == high ? x : high, high, ::fmaf(x, alpha, -high));
}

RP_DEVICE float softplus(float x) { return max(x, 0.0f) + log1p(Decay{abs(x)}.times(1)); }

/// tanh(softplus(x)) is a ratio of polynomials in exp(-|x|). It is computed as x minus a correction, so that only the
/// correction has rounding errors.
RP_DEVICE float mish(float x) {
  const Decay decay{abs(x)};
  const float e = decay.times(1);
  if (x >= 0) return x > 20 ? x : ::fmaf(-x, e * e / (::fmaf(e, e, e) + 0.5f), x);
  const float square_and_e = ::fmaf(e, e, e);
  return decay.times(::fmaf(-x, square_and_e / (square_and_e + e + 2), x));
}

/// Below zero this is the normal distribution's tail times |x|, which is exp(-x * x / 2) times a smooth factor.
RP_DEVICE float gelu(float x) {
  const float a = min(abs(x), 20.0f);
  const float factor = a < 2
                           ? a * polynomial(a - 1, 0.261578292f, -0.137364f, 0.0621071309f, -0.0250853039f,
                                            0.00925555546f, -0.00316798617f, 0.00101460156f, -0.000302607514f,
                                            8.8222092e-05f, -2.90990811e-05f, 7.19742911e-06f)
                           : polynomial(1 / a, 0.39894861f, -0.000345669076f, -0.391040057f, -0.0987061858f,
                                        1.92727268f, -3.1494751f, 0.295003891f, 5.51045752f, -7.22853088f, 3.10765362f);
  const float high = 0.5f * a * a;
  return (x < 0 ? x * 0 : x) - Decay{high, ::fmaf(0.5f * a, a, -high)}.times(factor);
}

/// x * sigmoid(x * (kLinear + kCubic * x * x)), with what each step's rounding loses carried along.
RP_DEVICE float gelu_tanh(float x) {
  // kLinear has few bits, so that subtracting the slope from it is exact.
  constexpr float kLinear = 0x1.9884p0f;
  constexpr float kLinearRest = 4.96144948e-6f;
  constexpr float kCubic = 0.0713548139f;
  constexpr float kCubicRest = 2.3988324e-9f;
  const float near = max(min(x, 15.0f), -15.0f);
  const float square = near * near;
  const float slope = ::fmaf(kCubic, square, kLinear);
  const float lost = ::fmaf(kCubic, square, kLinear - slope) +
                     ::fmaf(kCubic, ::fmaf(near, near, -square), ::fmaf(kCubicRest, square, kLinearRest));
  const float high = near * slope;
  return gated(x, high, ::fmaf(near, lost, ::fmaf(near, slope, -high)));
}

RP_DEVICE double sigmoid(double x) {
  const double small = exp(-abs(x));  // cannot overflow, and keeps the far negative tail
  return (x < 0 ? small : 1) / (1 + small);
}
RP_DEVICE double swish(double x, double alpha) { return x * sigmoid(x * alpha); }
RP_DEVICE double softplus(double x) { return max(x, 0.0) + log1p(exp(-abs(x))); }
RP_DEVICE double mish(double x) { return x * tanh(softplus(x)); }
RP_DEVICE double gelu(double x) { return 0.5 * x * ::erfc(x * -0.70710678118654752); }
RP_DEVICE double gelu_tanh(double x) { return x * sigmoid(x * (1.5957691216057308 + 0.071354816272600253 * x * x)); }

}  // namespace rp
