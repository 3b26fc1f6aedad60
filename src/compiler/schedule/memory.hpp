#pragma once

#include "compiler/schedule/schedule.hpp"

namespace reprise::compiler {

/// Gives the arena buffers their offsets, and the arena its size. Buffers share space unless a launch lies in the life
/// of both.
void plan_arena(Schedule& schedule);

}  // namespace reprise::compiler
