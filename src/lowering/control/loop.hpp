#pragma once

#include <limits>

#include "lowering/call.hpp"

namespace reprise::ops {

inline constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();

struct Loop {
  std::int64_t steps = kEndless;  ///< At most.
  /// Whether to begin. If there is one, the body's first result says whether to go on.
  std::optional<Expr> condition;
  Results states;
  Results reads;  ///< What the body reads from outside, which is computed once.
  Call::Body body;
  /// For each of the body's rows, what its stack is after no step, if that is known.
  std::vector<std::optional<Expr>> empty_stacks;
  bool may_stop = false;  ///< A step may give another condition than the step before.
};

/// Gives the last states, then the stacked rows. The loop becomes the first of these that can express it:
/// - a Repeat, if the host knows the number of steps and each does the same;
/// - its steps written out, if the host can work out how they differ;
/// - segments that the host drives step by step.
Results lower_loop(const Call& call, const Loop& loop);
/// The same as a Repeat, or nothing.
std::optional<Results> lower_repeat(const Call& call, const Loop& loop);

}  // namespace reprise::ops
