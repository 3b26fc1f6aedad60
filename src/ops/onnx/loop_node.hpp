#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

AnyValues lower_loop_node(const Call& call);

/// The stacked results of a loop with no iterations, for the body's outputs from number `first` on.
std::vector<std::optional<Expr>> empty_stacks(const Call& call, std::size_t first);

}  // namespace reprise::ops
