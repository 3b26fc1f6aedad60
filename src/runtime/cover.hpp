#pragma once

#include "plan/builder.hpp"
#include "runtime/progress.hpp"
#include "runtime/shape_search.hpp"

namespace reprise::runtime {

/// A range that needs more plans than this is refused.
inline constexpr std::size_t kMostPlansInRange = 1024;

struct CoveredPlan {
  plan::Plan plan;
  /// The largest and the smallest of the points that it serves. It was lowered for the first.
  ShapeSpace::Point most;
  ShapeSpace::Point least;
};

/// Builds plans, side by side, until they serve every point of the space that the model takes. Those that need the most
/// memory come first. `valid` is from learn_ties. A space with too many points to check is sampled.
///
/// Signatures::Kind::whole gives one plan, or throws and names the guard that stands in the way.
std::vector<CoveredPlan> cover(plan::Builder& builder, const Signatures& signatures, const ValidShape& valid,
                               Steps& steps, const std::vector<plan::Link>& state = {},
                               const plan::FindSharing& find_sharing = {});
/// Moves the plans out, and leaves their points.
std::vector<plan::Plan> take_plans(std::vector<CoveredPlan>& covered);

}  // namespace reprise::runtime
