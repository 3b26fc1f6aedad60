#pragma once

// The shared-memory layouts of the GEMM and attention kernels. The kernels size their arrays from these, and the host
// includes this file too, to choose tilings and to size launches. So it is plain C++17 and includes nothing.
namespace rp {

/// A thread loads this many consecutive elements of an operand at once.
constexpr int kVector = 8;
/// The vectors in a row of a GEMM's shared-memory tile.
constexpr int kSharedRowVectors = 8;
/// Flash attention takes keys in groups of this many, which is also the K of its MMA steps.
constexpr int kKeyGroup = 32;

/// The length of a row with padding, which puts consecutive rows in different banks.
constexpr int padded_row(int columns) { return columns + kVector; }
constexpr int larger_size(int a, int b) { return a > b ? a : b; }

/// Each split of K has `stages` tiles of A and B. After the main loop, its accumulators take their place.
struct GemmLayout {
  int element_bytes;
  int rows;
  int columns;
  int split_k;
  int stages;  ///< 0 if operands go straight into registers.

  constexpr int tile_rows() const { return rows + columns; }
  constexpr int bytes() const {
    const int tile_bytes = tile_rows() * kSharedRowVectors * kVector * element_bytes;
    return split_k * larger_size(stages * tile_bytes, rows * padded_row(columns) * 4);
  }
};

/// Each split of the keys has `stages` tiles of 16-bit keys and values. After the main loop, its results take their
/// place: in 16 bits if there is one split, and otherwise as float32 with each row's maximum and sum.
struct FlashLayout {
  bool has_ldmatrix;  ///< NVIDIA transposes values as it reads them. AMD stores them transposed.
  int key_splits;
  int waves;  ///< Of one split. A single wave loads its keys straight into registers.
  int rows;
  int columns;
  int key_groups;
  int steps;  ///< The MMA steps along a key.
  int stages;

  /// A stage's flags, one byte for each wave.
  static constexpr int kFlags = 16;

  constexpr int key_steps() const { return waves == 1 ? 1 : steps; }
  /// The spare row puts the steps in different banks.
  constexpr int key_rows() const { return waves == 1 ? 1 : key_groups * kKeyGroup + 1; }
  constexpr int key_stride() const { return has_ldmatrix ? kKeyGroup : padded_row(kKeyGroup); }
  /// Of one group of keys.
  constexpr int value_rows() const { return has_ldmatrix ? kKeyGroup : columns; }
  constexpr int value_stride() const { return padded_row(has_ldmatrix ? columns : kKeyGroup); }
  constexpr int result_stride() const { return padded_row(columns); }
  constexpr int bytes() const {
    const int stage =
        2 * (key_steps() * key_rows() * key_stride() + key_groups * value_rows() * value_stride()) + kFlags;
    const int results = rows * (key_splits > 1 ? 4 * result_stride() + 8 : 2 * result_stride());
    return key_splits * larger_size(stages * stage, results);
  }
};

}  // namespace rp
