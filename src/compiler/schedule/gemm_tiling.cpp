#include "compiler/schedule/gemm_tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "compiler/schedule/gemm_cost.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using GemmKind = GemmTiling::Kind;

constexpr std::size_t kMostGemmOptions = 12;
constexpr std::int64_t kMostDirectPrefetch = 6;
// The loop that fills the pipeline is unrolled, so more stages make more code.
constexpr std::int64_t kMostStages = 12;
constexpr std::int64_t kMostReusedStages = 6;

class Candidates {
 public:
  Candidates(const Target& target, const GemmProblem& gemm) : target_{target}, gemm_{gemm} {}

  std::vector<GemmTiling> all() && {
    for (const auto& [waves_m, waves_n] : {std::pair{1, 1}, {1, 2}, {2, 1}, {2, 2}, {4, 1}, {4, 2}}) {
      for (const int tiles_m : {1, 2, 4}) {
        for (const int tiles_n : {1, 2, 3, 4}) {
          for (const int split_k : {1, 2, 3, 4, 6, 8, 12, 16})
            add_direct({GemmKind::direct, tiles_m, tiles_n, waves_m, waves_n, split_k});
          for (const int split_k : {1, 2, 4})
            add_staged({GemmKind::staged, tiles_m, tiles_n, waves_m, waves_n, split_k});
        }
      }
    }
    if (!target_.has_wgmma || !is_half(gemm_.type)) return std::move(found_);
    for (const auto& [tiles_m, waves_m] : {std::pair{4, 1}, {4, 2}, {8, 1}, {8, 2}}) {
      for (const int tiles_n : {2, 4, 6, 8, 12, 16}) {
        for (const int split_k : {1, 2, 4}) add_staged({GemmKind::wgmma, tiles_m, tiles_n, waves_m, 1, split_k});
      }
    }
    return std::move(found_);
  }

 private:
  std::int64_t iterations(const GemmTiling& tiling) const {
    return ceil_div(gemm_.k, tiling.k_per_iteration(target_, gemm_.type));
  }

  /// Whether half of a block's rows or columns, or one of its K splits, would have no work.
  bool is_too_large(const GemmTiling& tiling) const {
    const auto exceeds = [](std::int64_t extent, std::int64_t least, std::int64_t whole) {
      return extent > least && extent >= 2 * whole;
    };
    const std::int64_t k = tiling.k_per_iteration(target_, gemm_.type);
    return exceeds(tiling.rows(), kTileSize * tiling.waves_per_tile(), gemm_.m) ||
           exceeds(tiling.columns(), kTileSize, gemm_.n) || (tiling.split_k > 1 && k - k / tiling.split_k >= gemm_.k);
  }

  /// With FMAs a thread computes many elements of A. AMD's compiler interleaves them all, each with its temporaries.
  /// One tile is not charged, since there is no smaller tiling.
  int prologue_registers(const GemmTiling& tiling) const {
    const Mma mma = mma_for(target_, gemm_.type);
    const bool is_interleaved = target_.is_amd && mma.family == MmaFamily::none && tiling.kind == GemmKind::direct;
    return is_interleaved && !gemm_.has_plain_operands && tiling.tiles_m > 1 ? 2 * tiling.tiles_m * mma.a_registers : 0;
  }

  bool fits(const GemmTiling& tiling) const {
    if (gemm_.forbids_split_k && tiling.split_k > 1) return false;
    const int threads = tiling.waves() * target_.wave_size;
    const int registers = tiling.tile_registers(target_, gemm_.type) + prologue_registers(tiling);
    const int most = traits_of(target_.mma_family).most_gemm_registers;
    return threads <= kMostTileThreads && registers <= most &&
           (registers + kGemmSpareRegisters) * threads <= target_.unit.registers &&
           tiling.shared_bytes(target_, gemm_.type) <= target_.shared_bytes;
  }

  void add_direct(GemmTiling tiling) {
    if (is_too_large(tiling)) return;
    tiling.prefetch = static_cast<int>(std::clamp<std::int64_t>(iterations(tiling), 1, kMostDirectPrefetch));
    while (tiling.prefetch > 1 && !fits(tiling)) --tiling.prefetch;
    if (fits(tiling)) found_.push_back(tiling);
  }

  void add_staged(GemmTiling tiling) {
    if (is_too_large(tiling) || tiling.waves() * target_.wave_size < 128) return;
    const auto add = [&](std::int64_t prefetch, std::int64_t stages) {
      tiling.prefetch = static_cast<int>(prefetch);
      tiling.stages = static_cast<int>(stages);
      if (fits(tiling)) found_.push_back(tiling);
    };
    const std::int64_t count = std::max<std::int64_t>(iterations(tiling), 1);
    if (count <= (target_.is_amd ? 2 : kMostStages)) add(count, count);
    // AMD's copies pass through registers, one iteration ahead, so further stages would hide nothing.
    for (std::int64_t stages = 2; stages <= (target_.is_amd ? 2 : kMostReusedStages); ++stages) {
      if (stages >= count) break;
      // With a spare stage, a wgmma can still be running in the next iteration.
      add(tiling.kind == GemmKind::wgmma && stages > 3 ? stages - 2 : stages - 1, stages);
    }
  }

  const Target& target_;
  const GemmProblem& gemm_;
  std::vector<GemmTiling> found_;
};

/// Whether tiles of 64 x 64 would occupy half of the device, for several K iterations.
bool is_large(const Target& target, const GemmProblem& gemm) {
  constexpr std::int64_t kSide = 64;
  return gemm.k >= 4 * kSide && 2 * gemm.batch * (gemm.m / kSide) * (gemm.n / kSide) >= target.compute_units;
}

}  // namespace

std::int64_t GemmTiling::k_per_iteration(const Target& target, ElementType type) const {
  const Mma mma = mma_for(target, type);
  return std::int64_t{split_k} * (kind == GemmKind::direct ? mma.k : rp::kSharedRowVectors * mma.vector());
}

std::int64_t GemmTiling::shared_bytes(const Target& target, ElementType type) const {
  return rp::GemmLayout{.vector_bytes = static_cast<int>(bytes_of(type, mma_for(target, type).vector())),
                        .rows = static_cast<int>(rows()),
                        .columns = static_cast<int>(columns()),
                        .split_k = split_k,
                        .stages = stages}
      .bytes();
}

int GemmTiling::tile_registers(const Target& target, ElementType type) const {
  const int accumulators = tiles_m * tiles_n * 256 / (waves_per_tile() * target.wave_size);
  const Mma mma = mma_for(target, type);
  // AMD's compiler does not rotate prefetched operands in place.
  const int sets = prefetch + (target.is_amd && prefetch > 1 ? 1 : 0);
  if (kind == GemmKind::direct) return accumulators + sets * (tiles_m * mma.a_registers + tiles_n * mma.b_registers);
  if (kind == GemmKind::wgmma) return accumulators;
  const auto in_transit = [&](std::int64_t count) {
    const std::int64_t vectors = ceil_div(count * rp::kSharedRowVectors, waves_m * waves_n * target.wave_size);
    return target.is_amd ? static_cast<int>(vectors * static_cast<std::int64_t>(bytes_of(type, mma.vector())) / 4) : 0;
  };
  return accumulators + tiles_m * mma.a_registers + 2 * mma.b_registers + in_transit(rows()) + in_transit(columns());
}

std::string GemmTiling::name() const {
  constexpr std::array kKinds{"direct", "staged", "grouped"};
  return fmt::format("{} {}x{} by {}x{}x{} ahead {}{}", kKinds.at(static_cast<std::size_t>(kind)), kTileSize * tiles_m,
                     kTileSize * tiles_n, waves_m, waves_n, split_k, prefetch,
                     kind == GemmKind::direct ? "" : fmt::format("/{}", stages));
}

std::string subject_of(const Target& target, const GemmProblem& gemm) {
  return fmt::format("contraction {} {}x{}x{}x{}{}{}", mma_for(target, gemm.type).is_tf32 ? "tf32" : name_of(gemm.type),
                     gemm.batch, gemm.m, gemm.n, gemm.k, gemm.has_plain_operands ? "" : " computed",
                     gemm.forbids_split_k ? " in order" : "");
}

std::vector<GemmTiling> all_gemm_tilings(const Target& target, const GemmProblem& gemm) {
  return Candidates{gemm.forbids_split_k ? in_order(target) : target, gemm}.all();
}

std::vector<GemmTiling> rank_gemm_tilings(const Target& target, const GemmProblem& gemm) {
  if (target.max_threads == 1) return {{.tiles_m = gemm.m > kTileSize ? 2 : 1, .tiles_n = gemm.n > kTileSize ? 2 : 1}};
  std::multimap<double, GemmTiling> by_cost;
  for (const GemmTiling& tiling : all_gemm_tilings(target, gemm))
    by_cost.emplace(estimate_cycles(target, gemm, tiling), tiling);
  // Tilings that barely differ would waste the tuner's time.
  std::vector<GemmTiling> ranked;
  for (auto entry = by_cost.begin(); entry != by_cost.end() && ranked.size() < kMostGemmOptions; ++entry) {
    const GemmTiling& tiling = entry->second;
    const auto is_alike = [&](const GemmTiling& other) {
      return other.kind == tiling.kind && other.rows() == tiling.rows() && other.columns() == tiling.columns();
    };
    const auto is_twin = [&](const GemmTiling& other) { return is_alike(other) && other.split_k == tiling.split_k; };
    if (std::ranges::count_if(ranked, is_alike) < 2 && std::ranges::none_of(ranked, is_twin)) ranked.push_back(tiling);
  }
  // Offer one of each kind, since the cost model may misjudge a whole kind on another device.
  for (const auto& [cost, tiling] : by_cost) {
    if (std::ranges::count(ranked, tiling.kind, &GemmTiling::kind) == 0) ranked.push_back(tiling);
  }
  // The weights were not fitted on AMD, so they do not decide this: a direct tiling loads each operand again for every
  // wave.
  if (target.is_amd && is_large(target, gemm)) {
    const auto staged = std::ranges::find(ranked, GemmKind::staged, &GemmTiling::kind);
    if (staged != ranked.end()) std::rotate(ranked.begin(), staged, staged + 1);
  }
  return ranked;
}

}  // namespace reprise::compiler
