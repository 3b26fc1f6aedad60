#include "core/float8.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace reprise {

Float8Format::Float8Format(ElementType type)
    : fraction_bits{type == ElementType::float8e4m3fn || type == ElementType::float8e4m3fnuz ? 3 : 2},
      bias{(1 << (6 - fraction_bits)) - 1},
      largest{0x7e},
      nan{0x7f},
      has_infinity{type == ElementType::float8e5m2},
      has_negative_zero{type == ElementType::float8e4m3fn || has_infinity} {
  if (has_infinity) {
    largest = 0x7b;
    nan = 0x7e;
  }
  if (has_negative_zero) return;
  ++bias;
  largest = 0x7f;
  nan = 0x80;
}

float Float8Format::value_of(std::uint8_t bits) const {
  using Range = std::numeric_limits<float>;
  const int code = bits & 0x7f;
  const int exponent = std::max(code >> fraction_bits, 1);
  float magnitude =
      std::ldexp(static_cast<float>(code - ((exponent - 1) << fraction_bits)), exponent - bias - fraction_bits);
  if (code > largest || bits == nan)
    magnitude = has_infinity && code == largest + 1 ? Range::infinity() : Range::quiet_NaN();
  return bits == code ? magnitude : -magnitude;
}

}  // namespace reprise
