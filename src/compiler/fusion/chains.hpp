#pragma once

#include "compiler/fusion/fusion.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// Neighbouring narrow contractions become chains, where a launch would cost more than the rows that blocks repeat.
void join_chains(const ir::Program& program, const Target& target, Fusion& fusion);

}  // namespace reprise::compiler
