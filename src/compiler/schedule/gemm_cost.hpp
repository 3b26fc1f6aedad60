#pragma once

#include "compiler/schedule/gemm_cost_weights.hpp"
#include "compiler/schedule/persistent_tiling.hpp"

namespace reprise::compiler {

/// A model of the device's latency and bandwidth. Only the differences between one GEMM's tilings mean anything.
double estimate_cycles(const Target& target, const GemmProblem& gemm, const GemmTiling& tiling,
                       const GemmCostWeights& weights = {});
double estimate_cycles(const Target& target, const GemmProblem& gemm, const PersistentTiling& tiling,
                       const GemmCostWeights& weights = {});

}  // namespace reprise::compiler
