#pragma once

// The shared-memory layouts of the GEMM kernels. The kernels size their arrays from these, and the host
// includes this file too, to choose tilings and to size launches. So it is plain C++17 and includes nothing.
namespace rp {

/// A thread loads this many consecutive elements of an operand at once.
constexpr int kVector = 8;
/// The vectors in a row of a GEMM's shared-memory tile.
constexpr int kSharedRowVectors = 8;

/// The length of a row with padding, which puts consecutive rows in different banks.
constexpr int padded_row(int columns) { return columns + kVector; }
constexpr int larger_size(int a, int b) { return a > b ? a : b; }

/// Each split of K has `stages` tiles of A and B. After the main loop, its accumulators take their place.
struct GemmLayout {
  int vector_bytes;
  int rows;
  int columns;
  int split_k;
  int stages;  ///< 0 if operands go straight into registers.

  constexpr int tile_rows() const { return rows + columns; }
  constexpr int bytes() const {
    const int tile_bytes = tile_rows() * kSharedRowVectors * vector_bytes;
    return split_k * larger_size(stages * tile_bytes, rows * padded_row(columns) * 4);
  }
};

/// PersistentGemm's slabs of A and stages of B, then the low parts of a split B, then its
/// barriers. The swizzle repeats after kAlignment bytes.
struct PersistentLayout {
  int row_bytes;
  int slab_rows;
  int columns;
  int stage_taps;
  int slab_stages;  ///< The stages that read one slab.
  int stages;
  bool splits;
  int rows;
  int split_k;

  static constexpr int kAlignment = 1024;

  /// Enough that a slab's place is free whenever its first stage's is.
  constexpr int slabs() const { return (stages + slab_stages - 2) / slab_stages + 1; }
  constexpr int slab_bytes() const { return (slab_rows * row_bytes + kAlignment - 1) / kAlignment * kAlignment; }
  constexpr int stage_bytes() const { return stage_taps * columns * row_bytes; }
  constexpr int tile_bytes() const { return slabs() * slab_bytes() + (splits ? 2 : 1) * stages * stage_bytes(); }
  /// For the other blocks' sums.
  constexpr int inbox_bytes() const { return (split_k - 1) * rows * (columns / split_k) * 4; }
  constexpr int bytes() const { return tile_bytes() + inbox_bytes() + kAlignment; }
};

}  // namespace rp
