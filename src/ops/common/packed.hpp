#pragma once

#include <optional>

#include "ops/common/operator.hpp"

/// Quantised weights, which stay packed on the device. What is made from them here is computed where it is read.
namespace reprise::ops {

/// `x`, out of reach of constant folding. One number is left to become a literal.
Expr kept(Expr x);
/// Integer weights as int32, from a form that takes no more memory than the model's. A matrix can be `turned`:
/// transposed, also in memory.
Expr kept_integers(Expr x, bool turned = false);
/// The numbers of `bits` bits in each row of `bytes`, low bits first, as int32.
Expr unpack_bits(Expr bytes, std::int64_t bits);
/// The attribute `name`, which must be 2, 4 or 8.
std::int64_t bit_width(const Call& call, std::string_view name, std::int64_t fallback);

/// Repeats each element `block` times along `axis`, up to the extent of `x`.
Expr by_block(Expr parameter, Expr x, std::int64_t axis, std::int64_t block);

/// A stack of matrices whose rows are quantised in blocks. Only the sizes of the tensors matter.
struct BlockRows {
  Shape rows;  ///< [matrices, rows].
  std::int64_t length;
  std::int64_t bits;
  std::int64_t block;
  Expr bytes;                       ///< Each row is padded to whole blocks.
  Expr scales;                      ///< One for each block.
  std::optional<Expr> zero_points;  ///< One for each block: floats, int32, or bytes packed by row. Else the middle.
  std::optional<Expr> bias;         ///< One for each row.
  std::optional<Expr> groups;       ///< For each column, the block whose scale and zero point it takes.
};

/// Contracts `x` [batch, count, length] with the `chosen` matrix of each batch, or one batch with the only matrix.
Expr multiply(Expr x, const BlockRows& matrix, std::optional<Expr> chosen = {});

}  // namespace reprise::ops
