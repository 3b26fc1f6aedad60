#pragma once

#include "plan/builder.hpp"
#include "runtime/shape_space.hpp"

namespace reprise::runtime {

/// A plan that needs more segments than this is refused.
inline constexpr std::size_t kMostSegmentsAhead = 1024;

struct BranchSearch {
  const onnx::Model& model;
  /// For each of some runs that the plan serves, the values of its first segment's symbols.
  std::vector<std::vector<std::int64_t>> starts;
  std::int64_t most_size = 0;  ///< Of those that come from data.
  /// The same plan after some real runs. It is asked for only if the answers cannot all be enumerated.
  std::function<const plan::Plan&()> sampled;
};

/// Gives a plan with cuts a branch for every answer that data may lead to. Branches multiply from cut to cut, so if
/// they are too many it takes those near the sampled runs', with any size at their last cut. Returns whether it has
/// all.
bool add_branches(plan::Builder& builder, plan::Plan& plan, const BranchSearch& search);

/// Some sizes, with the largest of them changed to `size`, and the others in proportion.
Tensor scaled_sizes(std::span<const std::int64_t> sizes, const Shape& shape, std::int64_t size);

}  // namespace reprise::runtime
