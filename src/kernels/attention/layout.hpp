#pragma once

#include "kernels/core/shared_layout.hpp"

// The host includes this file too: see shared_layout.hpp.
namespace rp {

/// Flash attention takes keys in groups of this many, which is also the K of its MMA steps.
constexpr int kKeyGroup = 32;

/// A split's results, with each row's maximum and sum. They are float32 if several splits must be merged.
constexpr int attention_result_bytes(int element_bytes, int key_splits, int rows, int columns) {
  return rows * ((key_splits > 1 ? 4 : element_bytes) * padded_row(columns) + 8);
}

/// Each split of the keys has `stages` tiles of keys and values. After the main loop, its results take their place.
struct FlashLayout {
  int element_bytes;
  bool has_ldmatrix;  ///< NVIDIA transposes 16-bit values as it reads them. Others are stored transposed.
  int key_splits;
  int waves;  ///< Of one split. A single wave loads its keys straight into registers.
  int rows;
  int columns;
  int key_groups;
  int steps;  ///< The MMA steps along a key.
  int stages;

  /// A stage's flags, one byte for each wave.
  static constexpr int kFlags = 16;

  constexpr int padded_group() const { return kKeyGroup + 16 / element_bytes; }
  constexpr int key_steps() const { return waves == 1 ? 1 : steps; }
  /// The spare row puts the steps in different banks.
  constexpr int key_rows() const { return waves == 1 ? 1 : key_groups * kKeyGroup + 1; }
  constexpr int key_stride() const { return has_ldmatrix ? kKeyGroup : padded_group(); }
  /// Of one group of keys.
  constexpr int value_rows() const { return has_ldmatrix ? kKeyGroup : columns; }
  constexpr int value_stride() const { return has_ldmatrix ? padded_row(columns) : padded_group(); }
  constexpr int bytes() const {
    const int elements = key_steps() * key_rows() * key_stride() + key_groups * value_rows() * value_stride();
    return key_splits * larger_size(stages * (element_bytes * elements + kFlags),
                                    attention_result_bytes(element_bytes, key_splits, rows, columns));
  }
};

/// The same for wgmma, with the queries in front. Every tile is made of panels with swizzled rows of 128 bytes.
struct WgmmaAttentionLayout {
  int element_bytes;
  int parts;  ///< 2 if operands are split.
  int key_splits;
  int rows;
  int columns;
  int keys;
  int steps;
  int stages;

  static constexpr int kRowBytes = 128, kAlignment = 8 * kRowBytes;

  constexpr int panels(int width) const { return (width * element_bytes + kRowBytes - 1) / kRowBytes; }
  constexpr int key_panels() const { return panels(steps * kKeyGroup); }
  constexpr int value_panels() const { return panels(columns); }
  constexpr int bytes() const {
    const int split = larger_size(stages * parts * (key_panels() + value_panels()) * keys * kRowBytes,
                                  attention_result_bytes(element_bytes, key_splits, rows, columns));
    return parts * key_panels() * rows * kRowBytes + key_splits * ((split + kAlignment - 1) / kAlignment * kAlignment);
  }
};

}  // namespace rp
