#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// What the speed of a map or row kernel depends on. A symbolic size counts as its most.
struct RowWork {
  std::int64_t rows = 1;
  std::int64_t length = 1;  ///< Of the longest pass over a row.
  int reductions = 0;
  bool revisits = false;          ///< A row is passed over more than once.
  bool rows_are_adjacent = true;  ///< An element's neighbours in memory are in other rows, as in a channels-last pool.
  int most_lanes = 1;
  int bytes = 4;            ///< Of an element in memory.
  int wide_bytes = 4;       ///< Of the widest reduction's.
  std::int64_t values = 1;  ///< The IR nodes that compute one element.
  std::int64_t width = 1;   ///< Divides the number of places along which neighbouring windows overlap.
  int packed_bytes = 0;     ///< If the rows are those of packed weights: the length of their contiguous pieces.

  /// The most steps that are unrolled, which bounds the code's size.
  std::int64_t most_steps() const;
  /// Whether a thread's `steps` steps through a row are unrolled, so that what it has loaded stays in registers.
  bool unrolls(std::int64_t steps, int lanes, std::int64_t threads) const;
};

/// How a kernel's threads share its rows. All but `repeats` are powers of two.
struct RowLayout {
  int lanes = 1;             ///< Neighbouring elements that a thread takes at once.
  std::int64_t team = 1;     ///< The threads of a block that share a row.
  std::int64_t span = 1;     ///< That many teams are interleaved, so that neighbouring threads have adjacent rows.
  std::int64_t threads = 1;  ///< In a block. If `team * span` is above the wave size, it is that.
  std::int64_t repeats = 1;  ///< Rows that a team takes at once.
  std::int64_t cluster = 1;  ///< Blocks that share a row.

  std::string name() const;
  bool operator==(const RowLayout&) const = default;
};

/// The expected best first. For a GPU.
std::vector<RowLayout> rank_layouts(const RowWork& work, const Target& target);

}  // namespace reprise::compiler
