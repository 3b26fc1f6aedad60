#pragma once

#include "compiler/fusion/fusion.hpp"
#include "compiler/schedule/schedule.hpp"

namespace reprise::compiler {

/// Adds the fewest bytes and operations that any kernel for `group` needs: the floor that a profile shows.
void count_work(const ir::Program& program, const Fusion& fusion, const Group& group, Work& work);

}  // namespace reprise::compiler
