#pragma once

namespace reprise::compiler {

/// What each thing costs in gemm_cost.cpp, in cycles. scripts/fit-cost-model rewrites these numbers, and every device
/// uses them: see docs/cost-model.md.
/// Fitted on: NVIDIA H200
struct GemmCostWeights {
  double traffic = 0.0073;  ///< A byte of operands, for the cache that all compute units share.

  // How long a block occupies its compute unit.
  double fetch_a = 0.011;  ///< A byte from global memory.
  double fetch_b = 0.012;
  double direct_move_a = 0.013;  ///< A byte into registers.
  double direct_move_b = 0.0044;
  double staged_move = 0.01;
  double issue_wgmma = 2.7;  ///< One step of one tile.
  double issue_fma = 89.0;
  double issue_tf32 = 17.0;
  double issue_mma = 7.3;
  double issue_prologue = 0.2;   ///< An element that the prologue computes.
  double split_k_result = 0.13;  ///< A result, for each split of K.
  double result = 0.03;
  double wave = 1.4;

  // How long one wave waits for its own earlier instructions.
  double wait_fma = 93.0;  ///< One step of one tile.
  double wait_mma = 24.0;
  double wait_result = 24.0;    ///< A result of one thread.
  double wait_prologue = 20.0;  ///< An element that one thread computes.
  double direct_load = 230.0;   ///< A K iteration without prefetch.
  double direct_iteration = 140.0;
  double staged_load = 570.0;
  double staged_computed_load = 1900.0;  ///< More, if an operand passes through registers.
  double staged_iteration = 63.0;
  double wgmma_drain = 79.0;    ///< More, if no stage is spare.
  double staged_start = 510.0;  ///< Once.
  double wgmma_start = 1100.0;
};

}  // namespace reprise::compiler
