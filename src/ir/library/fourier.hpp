#pragma once

#include "ir/library_op.hpp"

namespace reprise::ir {

/// Splits `length` into radices that the kernel has butterflies for, one for each pass. Empty if that is impossible.
std::vector<std::int64_t> fourier_radices(std::int64_t length);
/// The longest transform whose numbers fit a block's shared memory.
constexpr std::int64_t longest_fourier(ElementType type) { return type == ElementType::float64 ? 2048 : 4096; }

/// The FFT of complex signals [B, n, 2] in float32 or float64. n must have fourier_radices and be at most
/// longest_fourier. Operand 1, [n, 2], holds the twiddle factors exp(-2 pi i k / n). The result is the first bins, as
/// [B, bins, 2], or their real parts, as [B, bins, 1]. Parameter 0 is 1 for the inverse transform, which is not scaled.
extern const LibraryOp kFourier;

}  // namespace reprise::ir
