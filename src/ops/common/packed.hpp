#pragma once

#include <optional>

#include "ops/common/operator.hpp"

/// Quantized weights, which stay packed in device memory. The kernels that read them unpack and dequantize on the fly.
namespace reprise::ops {

/// Stops constant folding at `x`. A single number is still folded, so that it becomes a literal.
Expr kept(Expr x);
/// Whether `x` is quantized weights that are worth keeping so.
bool stays_packed(Expr x);
/// Integer weights as int32, stored on the device no larger than in the model. With `turned`, a matrix is transposed,
/// in memory too.
Expr kept_integers(Expr x, bool turned = false);
/// Unpacks each row of `bytes` into fields of `bits` bits, low bits first, as int32.
Expr unpack_bits(Expr bytes, std::int64_t bits);
/// The attribute `name`, which must be 2, 4 or 8.
std::int64_t bit_width(const Call& call, std::string_view name, std::int64_t fallback);

/// Expands a per-block parameter to match `x`: repeats each element `block` times along `axis`, up to the extent of
/// `x`.
Expr by_block(Expr parameter, Expr x, std::int64_t axis, std::int64_t block);

/// A stack of matrices whose rows are quantized in blocks of `block` elements. The tensors may have any shape with the
/// right number of elements.
struct BlockRows {
  Dims rows;  ///< [matrices, rows].
  std::int64_t length;
  std::int64_t bits;
  std::int64_t block;
  Expr bytes;                       ///< Each row is padded to whole blocks.
  Expr scales;                      ///< One for each block.
  std::optional<Expr> zero_points;  ///< One for each block: floats, int32, or packed by row. Default: 2^(bits - 1).
  std::optional<Expr> bias;         ///< One for each row.
  std::optional<Expr> groups;       ///< For each column, the block whose scale and zero point it takes.
};

/// Multiplies `x` [batch, count, length] by the transposed matrices. `chosen` picks a matrix for each batch. Without it
/// there must be one batch and one matrix.
Expr multiply(const Call& call, Expr x, const BlockRows& matrix, std::optional<Expr> chosen = {});

}  // namespace reprise::ops
