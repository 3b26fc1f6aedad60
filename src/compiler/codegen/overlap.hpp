#pragma once

#include "compiler/schedule/schedule.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// On a target with early starts, decides how each launch overlaps with the next ones. This changes no result.
void overlap_launches(Schedule& schedule, const Target& target);

}  // namespace reprise::compiler
