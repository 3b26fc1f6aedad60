#pragma once

#include <limits>

#include "lowering/call.hpp"

namespace reprise::lowering {

inline constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();
/// Up to this many iterations are unrolled if they differ, since they then fuse with each other.
inline constexpr std::int64_t kFewIterations = 8;

struct Loop {
  Dim steps = kEndless;  ///< The most iterations.
  /// The initial condition. If it is present, the body's first result is the condition for the next iteration.
  std::optional<Expr> condition;
  Results states;
  Results reads;  ///< The outer values that the body reads. They are computed once, before the loop.
  Call::Body body;
  /// For each row (per-iteration output) of the body: the loop's result after zero iterations, if it is known.
  std::vector<std::optional<Expr>> empty_stacks;
  bool may_stop = false;  ///< The condition can change from one iteration to the next.
};

/// Returns the final states, then the stacked rows. The loop becomes the first of these that can express it:
/// - a Repeat, compiled once, if the host knows the trip count and every iteration does the same work, perhaps on
///   states that grow steadily;
/// - an unrolled loop, if the host can compute how the iterations differ;
/// - a Conditional, if the loop may stop and its shapes stay the same;
/// - a host-driven loop, with a cut after each iteration.
Results lower_loop(const Call& call, const Loop& loop);
/// Like lower_loop, but returns nothing unless the loop can be a Repeat.
std::optional<Results> lower_repeat(const Call& call, const Loop& loop);
/// Likewise, unless it can be unrolled.
std::optional<Results> lower_unrolled(const Call& call, const Loop& loop);
/// Whether the rows are sure to have the same shapes in all iterations, however many there are.
bool has_steady_rows(const Call& call, const Loop& loop);

}  // namespace reprise::lowering
