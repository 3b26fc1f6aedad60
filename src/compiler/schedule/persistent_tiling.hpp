#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/gemm_tiling.hpp"

namespace reprise::compiler {

/// The parameters of PersistentGemm, in src/kernels/gemm/persistent.hpp.
struct PersistentTiling {
  WindowSizes windows;
  int warpgroups = 1;  ///< The consumers.
  int parts = 1;       ///< Of one consumer, with 64 rows each.
  int columns = 32;
  int split_k = 1;  ///< The blocks of a cluster, which share one tile.
  int row_bytes = 128;
  int stage_taps = 1;
  int stages = 2;

  bool has_halo() const { return windows.taps.count() > 1; }
  /// An image's tile is 8 pixels wide for each consumer, and 8 high for each part. Other tiles are consecutive rows.
  bool is_planar() const { return windows.taps.down > 1; }
  int tile_width() const { return is_planar() ? 8 * warpgroups : 64 * warpgroups * parts; }
  int tile_height() const { return is_planar() ? 8 * parts : 1; }
  int slab_width() const { return tile_width() + (windows.taps.across - 1) * windows.taps.dilation_across; }
  int slab_height() const { return tile_height() + (windows.taps.down - 1) * windows.taps.dilation_down; }
  int threads() const { return 128 * (warpgroups + 1); }
  /// The accumulators of a consumer's thread.
  int results() const { return parts * columns / 2; }
  std::int64_t tiles(const GemmProblem& gemm) const;
  /// Those of one tile that a block takes.
  std::int64_t slabs(ElementType type) const;
  /// What each thread has at the start.
  int even_registers() const;
  /// What a consumer's thread needs for accumulators.
  int tile_registers(const Mma& mma) const;
  /// What the producer keeps if the consumers need the rest, or else 0.
  int producer_registers(const Mma& mma) const;
  int consumer_registers(const Mma& mma) const;
  /// The vectors that a producer's thread loads before it stores any.
  int load_batch(bool computes) const;
  rp::PersistentLayout layout(const Mma& mma) const;
  /// "persistent 64x128 by 2x1 row 128 stages 4": a consumer's accumulators, the consumers and the splits of K, and the
  /// pipeline. With a halo it goes on with "taps 3 of 3x3 apart 1x1 on 56x56x64": those of a stage, the window, its
  /// dilation and the image.
  std::string name() const;
};

/// Every tiling that fits the device. Only sm_90 has any.
std::vector<PersistentTiling> all_persistent_tilings(const Target& target, const GemmProblem& gemm);
/// A few of those that differ much, with the one that should be fastest first.
std::vector<PersistentTiling> rank_persistent_tilings(const Target& target, const GemmProblem& gemm);

}  // namespace reprise::compiler
