#pragma once

#include <optional>

#include "lowering/control/loop.hpp"

// Control flow that depends on data, and yet needs no cut: the device tests the condition. Each call returns nothing
// unless the shapes are the same whichever way it goes.
namespace reprise::lowering {

/// An If node, with both of its branches.
std::optional<Results> lower_branches(const Call& call);

/// A loop without rows. `steps`, if given, is a limit on its iterations that the host need not know.
std::optional<Results> lower_while(const Call& call, const Loop& loop, std::optional<Expr> steps = {});

}  // namespace reprise::lowering
