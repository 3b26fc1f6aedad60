#pragma once

#include "kernels/core/scalar.hpp"

namespace rp {

/// A finite mask gives logits of -9999 or less. They have no weight in a row whose maximum is at least this.
constexpr float kLowestVisibleLogit = -8192;

/// The keys of one block of attention. Its row r sees none outside [r + low, r + high], where Config has kHasLow and
/// kHasHigh. With kIsSoftBand the logits outside are finite, and the block must check that none of them counts.
template <class Config>
class KeyBand {
  static constexpr bool kHasLow = Config::kHasLow != 0, kHasHigh = Config::kHasHigh != 0;

 public:
  static constexpr bool kIsSoft = Config::kIsSoftBand != 0;

  /// Without `may_iterate`, one iteration is known to take all the keys. Rows after `last_row` repeat that one.
  RP_DEVICE explicit KeyBand(int keys, bool may_iterate = true, int last_row = 0, int low = 0, int high = 0)
      : keys_{keys}, may_iterate_{may_iterate}, last_row_{last_row}, low_{low}, high_{high} {}

  RP_DEVICE int keys() const { return keys_; }
  /// From now on the block takes every key. Returns false if it did so before.
  RP_DEVICE bool open() {
    const bool was_closed = !is_open_;
    is_open_ = true;
    return was_closed && may_iterate_;
  }

  struct Iterations {
    int first;
    int count;  ///< At least 1.
  };
  /// Those that kRows rows need, if each takes kKeys keys.
  template <int kRows, int kKeys>
  RP_DEVICE Iterations iterations() const {
    if (!may_iterate_) return {0, 1};
    const int first = kHasLow && !is_open_ ? existing(low_) / kKeys : 0;
    const int last = (kHasHigh && !is_open_ ? existing(real(kRows - 1) + high_) : keys_ - 1) / kKeys;
    return {first, kHasLow && last < first ? 1 : last - first + 1};
  }

  /// This block's part of them, if the kBlocks blocks of a cluster share them. It may be none. Few are not worth the
  /// merge, and the first block takes them all.
  template <int kBlocks>
  static RP_DEVICE Iterations share_of(Iterations all) {
    if constexpr (kBlocks == 1) return all;
    const int each = is_worth_sharing(all) ? (all.count + kBlocks - 1) / kBlocks : all.count;
    const int before = static_cast<int>(blockIdx.x % kBlocks) * each;
    return before < all.count ? Iterations{all.first + before, min(each, all.count - before)}
                              : Iterations{all.first, 0};
  }
  static RP_DEVICE bool is_worth_sharing(Iterations all) { return all.count > 1; }

  /// Whether a tile lies wholly in the band.
  RP_DEVICE bool covers(int row, int rows, int key, int keys) const {
    return (!kHasLow || key >= real(row + rows - 1) + low_) && (!kHasHigh || key + keys - 1 <= real(row) + high_);
  }
  /// Whether a tile may be skipped.
  RP_DEVICE bool misses(int row, int rows, int key, int keys) const {
    return !is_open_ &&
           ((kHasLow && key + keys - 1 < real(row) + low_) || (kHasHigh && key > real(row + rows - 1) + high_));
  }
  /// -1 if `key + lane` is below the band, 1 if it is above, and otherwise 0.
  RP_DEVICE float side(int row, int key, int lane) const {
    if (kHasLow && lane < real(row) + low_ - key) return -1;
    return kHasHigh && lane > real(row) + high_ - key ? 1 : 0;
  }

 private:
  RP_DEVICE int real(int row) const { return row < last_row_ ? row : last_row_; }
  RP_DEVICE int existing(int key) const { return key < 0 ? 0 : key < keys_ ? key : keys_ - 1; }

  int keys_;
  bool may_iterate_;
  int last_row_;
  int low_;
  int high_;
  bool is_open_ = false;
};

}  // namespace rp
