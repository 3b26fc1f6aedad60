#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

struct Sorted {
  Expr positions;  ///< [rows, kept], as int64: where each element was in its row.
  Expr ordinals;   ///< [rows, kept, width], as uint64: equal for equal keys. Unsigned keys that ascend are their own.
};

/// The first `keep` elements of each row in a stable sort by `keys`, [rows, length, width], which are compared from the
/// first on. `width` is at least 1. Zeros are equal, and NaNs are equal and above infinity.
Sorted sort(Expr keys, std::int64_t keep, bool descending = false);

}  // namespace reprise::ops
