#pragma once

#include "kernels/core/activations.hpp"

// Sine, cosine and tangent of a float. CUDA's own use double arithmetic to reduce a large argument.
namespace rp {

/// A magnitude as `quarters` times pi / 2, plus a `rest` of at most about pi / 4 either way.
class Angle {
 public:
  RP_DEVICE explicit Angle(float magnitude) {
    if (magnitude < 65536) {
      const float quarters = ::rintf(magnitude * 0.636619772f);
      rest_ = ::fmaf(quarters, -kQuarter2, ::fmaf(quarters, -kQuarter1, ::fmaf(quarters, -kQuarter0, magnitude)));
      quarters_ = static_cast<int>(quarters);
    } else {
      reduce_exactly(magnitude);
    }
  }

  /// The sine of this angle plus `more` quarter turns.
  RP_DEVICE float sine(int more) const {
    const float square = rest_ * rest_;
    const float odd =
        ::fmaf(rest_ * square, polynomial(square, -0.166666538f, 0.00833210908f, -0.000195083703f), rest_);
    const float even = polynomial(square, 1, -0.5f, 0.0416666456f, -0.00138873013f, 2.44306648e-05f);
    const float value = ((quarters_ + more) & 1) == 0 ? odd : even;
    return ((quarters_ + more) & 2) == 0 ? value : -value;
  }

 private:
  // These constants add up to pi / 2.
  static constexpr float kQuarter0 = 0x1.921fb6p0f;
  static constexpr float kQuarter1 = -0x1.777a5cp-25f;
  static constexpr float kQuarter2 = -0x1.ee59dap-50f;

  /// 64 bits of 2 / pi from bit `first` on, where bit 31 has the weight 1.
  static RP_DEVICE UInt64 inverse_bits(int first) {
    const auto word = [](int i) -> UInt64 {
      return i == 0   ? 0xa2f9836eull
             : i == 1 ? 0x4e441529fc2757d1ull
             : i == 2 ? 0xf534ddc0db629599ull
                      : 0x3c439041fe5163abull;
    };
    return word(first / 64) << first % 64 | word(first / 64 + 1) >> 1 >> (63 - first % 64);
  }

  /// Multiplies the significand by just those bits of 2 / pi that do not give whole turns.
  RP_DEVICE void reduce_exactly(float magnitude) {
    const auto bits = bit_cast<unsigned>(magnitude);
    const UInt64 significand = (bits & 0x7fffff) | 0x800000;
    const int first = static_cast<int>(bits >> 23 & 255) - 120;
    const UInt64 turns = significand * inverse_bits(first) + (significand * (inverse_bits(first + 64) >> 32) >> 32);
    quarters_ = static_cast<int>((turns + (1ull << 61)) >> 62);
    const Int64 fraction = static_cast<Int64>(turns << 2) / 4;
    const auto high = static_cast<float>(fraction);
    const auto low = static_cast<float>(fraction - static_cast<Int64>(high));
    // The last term makes NaN of infinity and of NaN.
    rest_ = ::fmaf(high, kQuarter0, ::fmaf(low, kQuarter0, high * kQuarter1)) * 0x1p-62f + magnitude * 0;
  }

  int quarters_;
  float rest_;
};

/// `value`, negated if `x` has its sign bit set.
RP_DEVICE float with_sign_of(float x, float value) { return bit_cast<int>(x) < 0 ? -value : value; }

RP_DEVICE float sin(float x) { return with_sign_of(x, Angle{abs(x)}.sine(0)); }
RP_DEVICE float cos(float x) { return Angle{abs(x)}.sine(1); }
RP_DEVICE float tan(float x) {
  const Angle angle{abs(x)};
  return with_sign_of(x, angle.sine(0) / angle.sine(1));
}

RP_DEVICE double sin(double x) { return ::sin(x); }
RP_DEVICE double cos(double x) { return ::cos(x); }
RP_DEVICE double tan(double x) { return ::tan(x); }

}  // namespace rp
