#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

struct Sorted {
  Expr positions;  ///< [rows, kept], as int64: where each element was in its row.
  Expr ordinals;   ///< [rows, kept, width], as uint64: the encoded keys. Ascending unsigned keys are unchanged.
};

/// A stable sort of each row of `keys`, [rows, length, width], which returns the first `keep` <= `length` elements. The
/// `width` keys of an element, at least 1, compare lexicographically. -0 equals +0, and all NaNs are equal and greater
/// than infinity.
Sorted sort(Expr keys, const Dim& keep, bool descending = false);

}  // namespace reprise::ops
