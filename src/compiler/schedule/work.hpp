#pragma once

#include "compiler/fusion/fusion.hpp"
#include "compiler/schedule/schedule.hpp"

namespace reprise::compiler {

/// Adds the least that any kernel for `group` must move and compute.
void count_work(const ir::Program& program, const Fusion& fusion, const Group& group, Work& work);

}  // namespace reprise::compiler
