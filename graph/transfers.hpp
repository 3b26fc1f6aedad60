#pragma once

#include <cstdint>

#include "graph/recording.hpp"

// Copies, swaps and fills.
namespace reprise::detail {

/// A pitched copy's extent and pitches, as its kernel takes them.
struct Box {
  std::uint64_t row_bytes, rows, slices, from_row, from_slice, to_row, to_slice;
};

/// Throws if a copy or a swap would have a byte on both sides, were its memory `from` and `to`.
void check_sides(const RecordedNode& node, const Memory& from, const Memory& to);

}  // namespace reprise::detail
