#pragma once

#include "compiler/codegen/generate.hpp"

/// Kernels that do not depend on each other share a launch, in which each has a range of the blocks.
namespace reprise::compiler {

/// Places among the groups, ascending.
using Bundle = std::vector<std::size_t>;

/// Each group once, in an order in which the bundles can run. `kernels` has one for each group.
std::vector<Bundle> find_bundles(const std::vector<Group>& groups, const std::vector<Kernel>& kernels);

/// One launch that does the work of all `parts`, whose blocks must be of one size.
Launch join_launches(std::vector<Launch> parts, const Schedule& schedule);

}  // namespace reprise::compiler
