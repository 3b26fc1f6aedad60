#pragma once

#include "ops/common/operator.hpp"

/// Questions about how a value was computed.
namespace reprise::ops {

/// The first value beneath `x` that is not a view.
Expr under_views(Expr x);
/// Whether `x` depends on a symbol, and on no data.
bool follows_shapes(Expr x);

}  // namespace reprise::ops
