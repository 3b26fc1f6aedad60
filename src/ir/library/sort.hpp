#pragma once

#include "ir/library_op.hpp"

namespace reprise::ir {

/// One pass of a sort. It splits each row of its operand, [rows, length, width], into groups, sorts each group, and
/// gives the first `keep` of each as records: uint64 [rows, results, words].
///
/// Records compare lexicographically. A record has one word for each key, encoded to order as the key does. Its last
/// word is the position in the row, which makes the sort stable. A one-word record packs a 32-bit key above the
/// position. -0 equals +0, and all NaNs are equal and greater than infinity.
extern const LibraryOp kSort;

/// The parameters of kSort. They are fixed even if the length is not: a pass for the longest row suits any shorter one.
struct SortPass {
  enum class Source : std::uint8_t { records, ascending_keys, descending_keys };

  /// A group without sorted runs is sorted on chip, which limits its size and the words in a record.
  static constexpr std::int64_t kMaxWordsOnChip = 2;
  static constexpr std::int64_t kMaxGroupOnChip = 1024;
  /// A pass that keeps at most this many records of a group can take larger groups.
  static constexpr std::int64_t kFew = 8;
  static constexpr std::int64_t kMaxGroupForFew = 4096;

  Source source;       ///< Keys must not be 16-bit floats.
  std::int64_t group;  ///< A row's last group, which may be its only one, may be shorter.
  std::int64_t keep;   ///< At most `group`.
  std::int64_t run;    ///< A group consists of sorted runs of this length.

  static SortPass of(const Node& node) {
    const std::vector<std::int64_t> numbers = fixed(node.parameters);
    return {static_cast<Source>(numbers[0]), numbers[1], numbers[2], numbers[3]};
  }
  Sizes parameters() const { return {static_cast<std::int64_t>(source), group, keep, run}; }
};

}  // namespace reprise::ir
