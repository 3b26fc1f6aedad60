#pragma once

#include "kernels/core/shared_layout.hpp"

// The shared-memory layouts of the attention kernels. The host includes this file too, so it is plain C++17.
namespace rp {

/// Flash attention takes keys in groups of this many, which is also the K of its MMA steps.
constexpr int kKeyGroup = 32;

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
