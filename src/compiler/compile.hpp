#pragma once

#include "compiler/schedule/schedule.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// Rewrites, fuses and generates kernels, then plans memory. Needs no device, and reads no weights. The schedule serves
/// all values in the ranges of the program's symbols. Several threads may call this at once.
Schedule compile(ir::Program program, const Target& target);

}  // namespace reprise::compiler
