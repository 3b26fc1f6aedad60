#pragma once

namespace reprise::compiler {

/// What each thing costs in gemm_cost.cpp, in cycles. scripts/fit-cost-model rewrites these numbers, and every device
/// uses them: see docs/cost-model.md.
/// Fitted on: NVIDIA H100 80GB HBM3
struct GemmCostWeights {
  double traffic = 0.00113;  ///< A byte of operands, for the cache that all compute units share.

  // How long a block occupies its compute unit.
  double fetch_a = 0.01;  ///< A byte from global memory.
  double fetch_b = 0.0138;
  double direct_move_a = 0.0144;  ///< A byte into registers.
  double direct_move_b = 0.00443;
  double staged_move = 0.00803;
  double issue_wgmma = 2.34;  ///< One step of one tile.
  double issue_fma = 89.0;
  double issue_tf32 = 39.5;
  double issue_split = 105.0;
  double issue_mma = 8.3;
  double issue_prologue = 0.111;  ///< An element that the prologue computes.
  double split_k_result = 0.127;  ///< A result, for each split of K.
  double result = 0.0215;
  double wave = 1.41;

  // How long one wave waits for its own earlier instructions.
  double wait_fma = 93.0;  ///< One step of one tile.
  double wait_mma = 24.2;
  double wait_split = 56.4;
  double wait_result = 16.9;    ///< A result of one thread.
  double wait_prologue = 25.9;  ///< An element that one thread computes.
  double direct_load = 924.0;   ///< A K iteration without prefetch.
  double direct_iteration = 107.0;
  double staged_load = 1860.0;
  double staged_computed_load = 1900.0;  ///< More, if an operand passes through registers.
  double staged_iteration = 27.7;
  double staged_float_iteration = 729.0;
  double wgmma_drain = 443.0;   ///< More, if no stage is spare.
  double staged_start = 141.0;  ///< Once.
  double wgmma_start = 398.0;

  // The persistent kernel. A stage takes as long as the slowest of its MMAs, shared memory, producer and loads.
  double ring_mma = 1.04;        ///< A cycle of the matrix units at their nominal rate.
  double ring_shared = 0.865;    ///< 128 bytes to or from shared memory.
  double ring_copy = 4.85;       ///< A vector that a producer's thread copies.
  double ring_shrunk = 11.0;     ///< More for A, if it has given up the registers that would hold addresses.
  double ring_issue = 219.0;     ///< A stage that it begins.
  double ring_convert = 46.0;    ///< More, if it rounds or splits it.
  double ring_compute = 140.0;   ///< More, if it computes it.
  double ring_batch = 518.0;     ///< More, for each batch of loads that it waits for.
  double ring_fetch = 0.00218;   ///< A byte from global memory.
  double ring_traffic = 0.0207;  ///< More, if all compute units fetch.
  double ring_waste = 0.898;     ///< A byte of a cache line that is fetched in parts, as a share of that.
  double ring_load = 702.0;      ///< From a stage's release until it is full again.
  double ring_fill = 0.013;      ///< A byte of the first stage.
  double ring_split = 255.0;     ///< A consumer splits a tap of A, and waits for its products.
  double ring_split_sum = 1.54;  ///< More, for each column.
  double ring_stage = 54.3;      ///< A stage's barriers, for a lone consumer.
  double ring_turn = 49.5;       ///< The part of that which other consumers do not hide.
  double ring_result = 18.1;     ///< A result of a thread, for each consumer.
  double ring_tile = 22.2;
  double ring_cluster = 740.0;       ///< The blocks of a cluster exchange their sums.
  double ring_peer = 187.0;          ///< More, for each block.
  double ring_send = 0.0922;         ///< More, for each byte.
  double ring_start = 489.0;         ///< Once.
  double ring_float_start = 1140.0;  ///< More, if operands are rounded or split.
};

}  // namespace reprise::compiler
