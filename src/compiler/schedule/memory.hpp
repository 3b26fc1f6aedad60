#pragma once

#include "compiler/schedule/schedule.hpp"

namespace reprise::compiler {

/// Gives the arena buffers their offsets, and the arena its size. Buffers share space unless both are live
/// in one launch.
void plan_arena(Schedule& schedule);

}  // namespace reprise::compiler
