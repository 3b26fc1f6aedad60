#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// Converts indices to int64 in [0, extent). Negative ones wrap, and one out of range fails the run.
Expr checked_indices(Expr indices, const Dim& extent);
/// For each of `indices`, the row-major position in `data` that GatherElements would read.
Expr element_positions(Expr data, Expr indices, std::int64_t axis);
/// For each tuple along the last axis of `indices`, its row-major position in `extents`.
Expr tuple_positions(Expr indices, const Dims& extents);
Expr gather_elements(Expr data, Expr indices, std::int64_t axis);
/// ir::Builder::update. `starts` and `ends` broadcast against `base`, and vary only along the axes before `axis`.
Expr update_rows(Expr base, std::int64_t axis, Expr rows, Expr starts, Expr ends, ir::Tail tail);
/// A gather at positions that the host knows. Evenly spaced positions become a view.
Expr pick(const Call& call, Expr x, std::int64_t axis, const Ints& positions);
/// A table that is computed from positions and extents. If those are fixed, the host computes it now, and kernels load
/// it. Otherwise they compute it.
Expr tabulated(const Call& call, Expr table);
/// Repeats each element along `axis`, as a view.
Expr repeat_each(Expr x, std::int64_t axis, std::int64_t repeats);

/// Argmax (for Function::max) or argmin along `axis`, which is kept. Of equal elements it picks the first, or the
/// `last`.
Expr position_of(Function extreme, Expr x, std::int64_t axis, bool last = false);

}  // namespace reprise::ops
