#pragma once

#include <optional>

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// Recognises the pattern that exporters write for atan2(y, x), which gives NaN at (0, 0). If `chosen` is that
/// pattern's last Where, returns the IR's atan2 instead.
std::optional<Expr> as_atan2(const Call& call, Expr chosen);

}  // namespace reprise::ops
