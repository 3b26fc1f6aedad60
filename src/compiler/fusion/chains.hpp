#pragma once

#include "compiler/fusion/fusion.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// Fuses consecutive narrow GEMMs into chains, where a launch would cost more than recomputing the blocks' halos.
void join_chains(const ir::Program& program, const Target& target, Fusion& fusion);

}  // namespace reprise::compiler
