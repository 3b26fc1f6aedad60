#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// Converts indices to int64 in [0, extent). Negative ones wrap, and one out of range fails the run.
Expr checked_indices(Expr indices, std::int64_t extent);
/// For each of `indices`, the row-major position in `data` that GatherElements would read.
Expr element_positions(Expr data, Expr indices, std::int64_t axis);
/// For each tuple along the last axis of `indices`, its row-major position in `extents`.
Expr tuple_positions(Expr indices, const Shape& extents);
Expr gather_elements(Expr data, Expr indices, std::int64_t axis);
/// A gather at positions that the host knows. Evenly spaced positions become a view.
Expr pick(const Call& call, Expr x, std::int64_t axis, const Ints& positions);

/// Argmax (for Function::max) or argmin along `axis`, which is kept. Of equal elements it picks the first, or the
/// `last`.
Expr position_of(Function extreme, Expr x, std::int64_t axis, bool last = false);

}  // namespace reprise::ops
