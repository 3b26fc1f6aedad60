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

  // The persistent kernel. A stage takes as long as the slowest of its MMAs, shared memory, producer and loads.
  double ring_mma = 1.12;        ///< A cycle of the matrix units at their nominal rate.
  double ring_shared = 0.847;    ///< 128 bytes to or from shared memory.
  double ring_copy = 9.56;       ///< A vector that a producer's thread copies.
  double ring_convert = 100.0;   ///< More, if it rounds or splits it.
  double ring_compute = 150.0;   ///< More, if it computes it.
  double ring_fetch = 0.00299;   ///< A byte from global memory.
  double ring_traffic = 0.0164;  ///< More, if all compute units fetch.
  double ring_waste = 0.388;     ///< A byte of a cache line that is fetched in parts, as a share of that.
  double ring_load = 1720.0;     ///< From a stage's release until it is full again.
  double ring_fill = 0.00189;    ///< A byte of the first stage.
  double ring_split = 250.0;     ///< A consumer splits a tap of A, and waits for its products.
  double ring_split_sum = 1.0;   ///< More, for each column.
  double ring_stage = 26.6;      ///< A stage's barriers.
  double ring_result = 10.9;     ///< A result of a thread, for each consumer.
  double ring_tile = 23.5;
  double ring_cluster = 1000.0;  ///< The blocks of a cluster exchange their sums.
  double ring_send = 0.04;       ///< More, for each byte.
  double ring_start = 1400.0;    ///< Once.
};

}  // namespace reprise::compiler
