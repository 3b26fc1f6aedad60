#pragma once

#include "compiler/codegen/generate.hpp"

/// Horizontal fusion: kernels that do not depend on each other share a launch, in which each has a range of the blocks.
namespace reprise::compiler {

/// The most GEMMs, attentions or chains in one launch. It bounds compile time.
inline constexpr std::size_t kMostTileKernels = 8;

/// The numbers of the groups that share a launch, ascending.
using FusedSet = std::vector<std::size_t>;

/// Puts each group in one set, and the sets in an order in which they can run. `kernels` has one for each group.
std::vector<FusedSet> plan_horizontal_fusion(const std::vector<Group>& groups, const std::vector<Kernel>& kernels);

/// The parameters of a function for the launch's buffers.
code::Exprs pointers_of(const Launch& launch, const Schedule& schedule);

/// One launch that does the work of all `parts`, whose blocks must be of one size. It writes all their outputs.
Launch join_launches(std::vector<Launch> parts, const Schedule& schedule);

}  // namespace reprise::compiler
