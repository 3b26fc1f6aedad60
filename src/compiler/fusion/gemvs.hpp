#pragma once

#include "compiler/fusion/fusion.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// Makes matmuls of a few rows groups of the kind `gemv`. Such a kernel takes little longer than a launch, so it also
/// takes in the norm of a single row before it, and a second matmul of the same rows that gates it.
void join_gemvs(const ir::Program& program, const Target& target, Fusion& fusion);

}  // namespace reprise::compiler
