#pragma once

#include "ir/library_op.hpp"

namespace reprise::ir {

/// Reinterprets constant bytes as wider little-endian unsigned integers. It is always folded, so it has no kernel.
/// Shifts could express it, but would cost the host many passes over every weight.
extern const LibraryOp kWords;

/// Repacks a constant matrix of 4-bit values as uint32 [rows, words], each row starting a new word. It is always folded
/// too. The parameters are the row length, the row and column strides in nibbles, and the bits to flip.
extern const LibraryOp kNibbleRows;

/// A matmul of a few rows with quantized weights (a GEMV). Operand 0 is [batch, rows, length] and the result is [batch,
/// rows, columns], in float32 or a 16-bit float type.
///
/// Operand 1, [matrices, columns, ...], holds each column's weights in 64-bit words. It is an Op::kept of any unsigned
/// type, so that a GEMM can read the same constant. Parameter 0 is the bits per weight. The low bits of a word come
/// first, and weights past `length` are ignored. Operands 2 and 3, float32 [matrices, columns, words], are each word's
/// scale and its zero point, a whole number. Operand 4 is the bias, float32 [matrices, columns]. Operand 5, int64
/// [batch], picks each batch's matrix, and must be in range.
extern const LibraryOp kPackedMatmul;
/// The most rows that kPackedMatmul accepts.
inline constexpr std::int64_t kMaxPackedRows = 4;
/// The same on NVIDIA's matrix units, for a 16-bit type and an even number of words.
inline constexpr std::int64_t kMaxMmaPackedRows = 16;

}  // namespace reprise::ir
