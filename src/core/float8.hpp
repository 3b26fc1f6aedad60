#pragma once

#include <cstdint>

#include "reprise/element_type.hpp"

namespace reprise {

/// How one of the four float8 types uses its bits. The top bit is the sign, and the codes below leave it out.
struct Float8Format {
  explicit Float8Format(ElementType type);

  float value_of(std::uint8_t bits) const;

  int fraction_bits;
  int bias;
  int largest;  ///< The code of the largest finite number.
  int nan;
  bool has_infinity;       ///< Its code follows `largest`.
  bool has_negative_zero;  ///< If not, those bits are the only NaN.
};

}  // namespace reprise
