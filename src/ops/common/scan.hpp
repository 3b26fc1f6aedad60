#pragma once

#include <optional>

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// int32 if that holds `count`, and otherwise int64.
ElementType counter_type(std::int64_t count);

/// An inclusive prefix scan along the middle axis of `x`, [outer, length, inner], which must not be a 16-bit float.
/// With `segments`, integers [outer, length], the scan restarts wherever their value changes. Equal values must be
/// adjacent.
Expr scan(Function function, Expr x, std::optional<Expr> segments = {});

/// Binary search: for sorted integers [rows, length] and queries [rows, count], the number of integers less than each
/// query.
Expr count_below(Expr ascending, Expr queries);

/// The inclusive prefix count of the true elements of a list.
Expr running_count(Expr flags);

/// The positions of the true elements of a list, ascending, as int64. Their count decides a shape, so the host may have
/// to read it back.
Expr true_positions(const Call& call, Expr flags);

}  // namespace reprise::ops
