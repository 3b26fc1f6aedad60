#pragma once

#include "ir/routine.hpp"

namespace reprise::ir {

/// One pass of a sort. It cuts each row of its operand, [rows, length, width], into groups, sorts each, and gives the
/// first few of each as records: uint64 [rows, results, words].
///
/// Records compare word by word. A record has a word for each key, which orders as the key does, and then one for the
/// keys' position in the row, so the sort is stable. A record of one word has a key of 32 bits above the position.
/// Zeros are equal, and NaNs are equal and above infinity.
extern const Routine kSort;

/// The parameters of kSort.
struct SortPass {
  enum class Source : std::uint8_t { records, ascending_keys, descending_keys };

  /// Groups that are not made of sorted runs are sorted on chip, which bounds their size and their records' words.
  static constexpr std::int64_t kMaxWordsOnChip = 2;
  static constexpr std::int64_t kMaxGroupOnChip = 1024;
  /// A pass that keeps no more than this takes larger groups.
  static constexpr std::int64_t kFew = 8;
  static constexpr std::int64_t kMaxGroupForFew = 4096;

  Source source;       ///< Keys are not of a half type.
  std::int64_t group;  ///< A row's last group may be shorter.
  std::int64_t keep;   ///< At most `group`.
  std::int64_t run;    ///< A group consists of sorted runs of this length.

  static SortPass of(const Node& node) {
    return {static_cast<Source>(node.parameters[0]), node.parameters[1], node.parameters[2], node.parameters[3]};
  }
  std::vector<std::int64_t> parameters() const { return {static_cast<std::int64_t>(source), group, keep, run}; }
};

}  // namespace reprise::ir
