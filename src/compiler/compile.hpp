#pragma once

#include "compiler/schedule.hpp"
#include "compiler/target.hpp"

namespace reprise::compiler {

/// Rewrites, fuses and generates kernels, then plans memory. Needs no device, and reads no weights.
Schedule compile(ir::Program program, const Target& target);

}  // namespace reprise::compiler
