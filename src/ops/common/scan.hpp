#pragma once

#include <optional>

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// int32 if that holds `count` in all runs of the plan, and otherwise int64.
ElementType counter_type(const Dim& count);

/// An inclusive prefix scan along the middle axis of `x`, [outer, length, inner], which must not be a 16-bit float.
/// With `segments`, integers [outer, length], the scan restarts wherever their value changes. Equal values must be
/// adjacent.
Expr scan(Function function, Expr x, std::optional<Expr> segments = {});

/// Binary search: for sorted integers [rows, length] and queries [rows, count], the number of integers less than each
/// query.
Expr count_below(Expr ascending, Expr queries);

/// The inclusive prefix count of the true elements of a list.
Expr running_count(Expr flags);

/// The positions of the true elements of a list, ascending, as int64. Unless the list is constant, their count is a
/// new symbol, which the host reads back.
Expr true_positions(const Call& call, Expr flags);

}  // namespace reprise::ops
