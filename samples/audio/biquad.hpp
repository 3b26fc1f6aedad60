#pragma once

#include <array>

#include "fields.hpp"

namespace audio {

/// b0, b1, b2, a1 and a2, with a0 = 1.
using Biquad = std::array<double, 5>;

/// Designs one section of a chain file, or takes its coefficients. An unstable one is refused.
Biquad parse_biquad(const Field& section, int rate);

}  // namespace audio
