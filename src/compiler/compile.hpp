#pragma once

#include "compiler/general/history.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// Rewrites, fuses and generates kernels, then plans memory. Needs no device, and reads no weights.
Schedule compile(ir::Program program, const Target& target);
/// For one of a model's programs. Kernels that an earlier one had with other numbers become general.
Schedule compile(ir::Program program, const Target& target, History& history);

}  // namespace reprise::compiler
