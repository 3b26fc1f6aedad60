#include "compiler/schedule/persistent_tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/schedule/gemm_cost.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

// Beside the accumulators, for the epilogue.
constexpr int kConsumerSpareRegisters = 48;
constexpr int kMostRegisters = 248;
constexpr int kMostRingStages = 12;
// A stage's taps are unrolled.
constexpr int kMostStageTaps = 11;
constexpr std::size_t kMostPersistentOptions = 6;

class PersistentCandidates {
 public:
  PersistentCandidates(const Target& target, const GemmProblem& gemm) : target_{target}, gemm_{gemm} {}

  std::vector<PersistentTiling> all() && {
    add_tiles({.images = gemm_.batch, .width = gemm_.m, .channels = gemm_.k, .are_plain = gemm_.has_plain_operands});
    if (gemm_.windows) add_tiles(*gemm_.windows);
    return std::move(found_);
  }

 private:
  void add_tiles(const WindowSizes& windows) {
    for (const int warpgroups : {1, 2, 3}) {
      for (const int parts : {1, 2, 3, 4, 5}) {
        for (const int columns : {32, 64, 96, 128, 192, 256}) {
          for (const int split_k : {1, 2, 3, 4, 6, 8}) {
            const PersistentTiling tiling{windows, warpgroups, parts, columns, split_k};
            if (has_registers(tiling) && !is_too_large(tiling) && can_split(tiling)) add_pipelines(tiling);
          }
        }
      }
    }
  }

  bool has_registers(const PersistentTiling& tiling) const {
    // The epilogue is unrolled, and scalar stores make it long.
    constexpr int kMostStores = 48;
    // A prologue would spill from the few registers that a shrunken producer keeps.
    if (!tiling.windows.are_plain && tiling.producer_registers(mma_) > 0) return false;
    return tiling.tile_registers(mma_) + kConsumerSpareRegisters <= tiling.consumer_registers(mma_) &&
           tiling.results() <= std::min(kMostStores * gemm_.result_lanes, 160);
  }

  /// Whether a whole consumer, part or set of 32 columns would have no work.
  bool is_too_large(const PersistentTiling& tiling) const {
    const WindowSizes& windows = tiling.windows;
    return tiling.tile_width() - (tiling.is_planar() ? 8 : 64) >= windows.width ||
           tiling.tile_height() - 8 >= windows.height || tiling.columns - (tiling.columns > 128 ? 64 : 32) >= gemm_.n;
  }

  /// All clusters must run at once. A cluster lies within one group of 16 or 18 compute units, so large ones leave some
  /// unused.
  bool can_split(const PersistentTiling& tiling) const {
    if (tiling.split_k == 1) return true;
    const int usable = target_.compute_units * (tiling.split_k == 2 ? 11 : 10) / 11;
    return tiling.split_k <= target_.most_cluster && gemm_.siblings == 1 && !gemm_.forbids_split_k &&
           tiling.columns % (8 * tiling.split_k) == 0 && tiling.tiles(gemm_) * tiling.split_k <= usable;
  }

  void add_pipelines(PersistentTiling tiling) {
    const Taps& taps = tiling.windows.taps;
    const auto bytes = static_cast<std::int64_t>(bytes_of(gemm_.type, tiling.windows.channels));
    for (const int row_bytes : {128, 64, 32}) {
      // Shorter rows are for channels that fill no long one, and for stages that would be too large.
      if (row_bytes > 32 && round_up(bytes, row_bytes) * 8 > round_up(bytes, 32) * 9) continue;
      if (row_bytes == 32 && bytes % 64 == 0) continue;
      for (const int stage_taps : std::set{1, taps.across, taps.count()}) {
        if (stage_taps > kMostStageTaps) continue;
        tiling.row_bytes = row_bytes;
        tiling.stage_taps = stage_taps;
        // The last split must have some of K.
        PersistentTiling whole = tiling;
        whole.split_k = 1;
        if (tiling.slabs(gemm_.type) * (tiling.split_k - 1) < whole.slabs(gemm_.type))
          add_deepest(tiling, tiling.slabs(gemm_.type) * taps.count() / stage_taps);
      }
    }
  }

  void add_deepest(PersistentTiling tiling, std::int64_t stages_in_tile) {
    tiling.stages =
        static_cast<int>(std::clamp<std::int64_t>((tiling.split_k > 1 ? 1 : 2) * stages_in_tile, 3, kMostRingStages));
    // A shrunken producer is slow to address many rows, and then three stages run dry.
    const bool is_slow = !tiling.has_halo() && tiling.parts > 1 && tiling.producer_registers(mma_) > 0;
    const int fewest = is_slow && !mma_.is_split() ? std::min(tiling.stages, 4) : 3;
    while (tiling.stages >= fewest && tiling.layout(mma_).bytes() > target_.shared_bytes) --tiling.stages;
    if (tiling.stages >= fewest) found_.push_back(tiling);
  }

  const Target& target_;
  const GemmProblem& gemm_;
  Mma mma_ = mma_for(target_, gemm_.type);
  std::vector<PersistentTiling> found_;
};

}  // namespace

std::int64_t PersistentTiling::tiles(const GemmProblem& gemm) const {
  return windows.images * ceil_div(windows.height, tile_height()) * ceil_div(windows.width, tile_width()) *
         ceil_div(gemm.n, columns);
}

std::int64_t PersistentTiling::slabs(ElementType type) const {
  return ceil_div(windows.planes * ceil_div(static_cast<std::int64_t>(bytes_of(type, windows.channels)), row_bytes),
                  split_k);
}

int PersistentTiling::even_registers() const {
  return std::min(ComputeUnit{}.registers / threads() / 8 * 8, kMostRegisters);
}

int PersistentTiling::tile_registers(const Mma& mma) const {
  // Split operands need the sums of a few steps, and both parts of A. Those are gone before the epilogue.
  return results() + (mma.is_split() ? columns / 2 + 16 : 0);
}

int PersistentTiling::producer_registers(const Mma& mma) const {
  if (tile_registers(mma) + kConsumerSpareRegisters <= even_registers() || warpgroups == 1) return 0;
  return warpgroups == 2 ? 72 : 56;
}

int PersistentTiling::consumer_registers(const Mma& mma) const {
  const int kept = producer_registers(mma);
  return even_registers() + (kept > 0 ? (even_registers() - kept) / warpgroups / 8 * 8 : 0);
}

int PersistentTiling::load_batch(bool computes) const { return !computes ? 4 : even_registers() < 160 ? 8 : 12; }

rp::PersistentLayout PersistentTiling::layout(const Mma& mma) const {
  return {row_bytes,      slab_width() * slab_height(), columns, stage_taps, windows.taps.count() / stage_taps, stages,
          mma.is_split(), tile_width() * tile_height(), split_k};
}

std::string PersistentTiling::name() const {
  std::string text = fmt::format("persistent {}x{} by {}x{} row {} stages {}", 64 * parts, columns, warpgroups, split_k,
                                 row_bytes, stages);
  const Taps& taps = windows.taps;
  if (!has_halo()) return text;
  return fmt::format("{} taps {} of {}x{} apart {}x{} on {}x{}x{}", text, stage_taps, taps.down, taps.across,
                     taps.dilation_down, taps.dilation_across, windows.height, windows.width, windows.channels);
}

std::vector<PersistentTiling> all_persistent_tilings(const Target& target, const GemmProblem& gemm) {
  if (!target.has_wgmma || !mma_for(target, gemm.type).uses_matrix_cores()) return {};
  return PersistentCandidates{target, gemm}.all();
}

std::vector<PersistentTiling> rank_persistent_tilings(const Target& target, const GemmProblem& gemm) {
  std::multimap<double, PersistentTiling> by_cost;
  for (const PersistentTiling& tiling : all_persistent_tilings(target, gemm))
    by_cost.emplace(estimate_cycles(target, gemm, tiling), tiling);
  std::vector<PersistentTiling> ranked;
  const auto shape_of = [](const PersistentTiling& tiling) {
    return std::tuple{tiling.warpgroups, tiling.parts, tiling.columns, tiling.split_k, tiling.has_halo()};
  };
  for (const auto& [cost, tiling] : by_cost) {
    // The best with a halo is always offered, and the best without.
    const bool is_new_kind = std::ranges::count(ranked, tiling.has_halo(), &PersistentTiling::has_halo) == 0;
    if (is_new_kind ||
        (ranked.size() < kMostPersistentOptions && std::ranges::count(ranked, shape_of(tiling), shape_of) == 0))
      ranked.push_back(tiling);
  }
  return ranked;
}

}  // namespace reprise::compiler
