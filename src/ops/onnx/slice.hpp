#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// The operator Slice: a view, or a gather where a window of one size moves with a loop's step.
Expr lower_slice(const Call& call);

}  // namespace reprise::ops
