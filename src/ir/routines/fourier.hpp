#pragma once

#include "ir/routine.hpp"

namespace reprise::ir {

/// The factors of `length` that the kernel has butterflies for, one for each pass. Empty if it has any other.
std::vector<std::int64_t> fourier_radices(std::int64_t length);
/// The longest transform whose numbers fit a block's shared memory.
constexpr std::int64_t longest_fourier(ElementType type) { return type == ElementType::float64 ? 2048 : 4096; }

/// The discrete Fourier transform of signals [B, n, 2] of float32 or float64, where n has radices and is not too long.
/// Operand 1 is [n, 2]: exp(-2 pi i k / n) for each k. Gives [B, bins, 1 or 2]: the first bins, perhaps only their real
/// parts. If the parameter is 1 the exponents are positive; nothing is scaled.
extern const Routine kFourier;

}  // namespace reprise::ir
