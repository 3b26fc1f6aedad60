#pragma once

#include <optional>

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// int32 if that holds `count`, and otherwise int64.
ElementType counter_type(std::int64_t count);

/// The running fold along the middle axis of `x`, [outer, length, inner], which is not of a half type. It starts anew
/// wherever `segments`, integers [outer, length] of which equal ones are neighbours, changes.
Expr scan(Function function, Expr x, std::optional<Expr> segments = {});

/// For ascending integers [rows, length] and queries [rows, count]: how many of the former lie below each query.
Expr count_below(Expr ascending, Expr queries);

/// For each element of a list of flags, how many are true up to and with it.
Expr running_count(Expr flags);

/// The positions of the true elements of a list, ascending, as int64. Their number is read back.
Expr true_positions(const Call& call, Expr flags);

}  // namespace reprise::ops
