#include "compiler/schedule/gemm_cost.hpp"

#include <algorithm>
#include <cmath>

#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using GemmKind = GemmTiling::Kind;

class Estimate {
 public:
  Estimate(const Target& target, const GemmProblem& gemm, const GemmTiling& tiling, const GemmCostWeights& weights)
      : target_{target}, gemm_{gemm}, tiling_{tiling}, cost_{weights} {}

  double cycles() const {
    const double traffic = real(blocks_) / target_.compute_units * (bytes_a_ + bytes_b_);
    return real(blocks_per_unit_) * busy() + real(rounds_) * waiting() + cost_.traffic * traffic;
  }

 private:
  /// The blocks that fit on a compute unit at once.
  std::int64_t occupancy() const {
    const int registers = tiling_.tile_registers(target_, gemm_.type) + kGemmSpareRegisters;
    const double share = std::max(
        registers * threads_ / target_.unit.registers,
        real(tiling_.shared_bytes(target_, gemm_.type)) / (target_.shared_bytes * target_.unit.largest_blocks));
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(1 / share), 1, 16);
  }

  /// How long a block occupies its compute unit's loads, shared memory and arithmetic, which partly overlap.
  double busy() const {
    // The first round's prefetched weights arrive while the previous kernel is still running.
    const double late = 1 - std::min(1.0, tiling_.prefetch / iterations_) / real(rounds_);
    const double fetch = cost_.fetch_a * bytes_a_ + cost_.fetch_b * late * bytes_b_;
    const double operands_a = 4 * threads_ * steps_ * tiling_.tiles_m * mma_.a_registers;
    const double operands_b = 4 * threads_ * steps_ * tiling_.tiles_n * mma_.b_registers;
    const double moves = is_direct_ ? load_slowdown_ *
                                          (cost_.direct_move_a * operands_a + cost_.direct_move_b * late * operands_b) /
                                          (is_fma_ ? 4 : 1)
                         : is_wgmma_ ? 0
                                     : cost_.staged_move * (operands_a + operands_b);
    const double tile = is_wgmma_         ? cost_.issue_wgmma
                        : is_fma_         ? cost_.issue_fma
                        : mma_.is_split() ? cost_.issue_split
                        : is_wide_        ? cost_.issue_tf32
                                          : cost_.issue_mma;
    const double arithmetic =
        tiles_ * tile * slowdown_ * tiling_.waves() / kSchedulers + cost_.issue_prologue * computed_;
    return std::hypot(fetch, moves, arithmetic) + results_ * (cost_.split_k_result * tiling_.split_k + cost_.result) +
           cost_.wave * tiling_.waves();
  }

  /// The latency of one wave's dependent instructions. Other blocks on the compute unit can hide it.
  double waiting() const {
    const double tile = is_wgmma_         ? 0
                        : is_fma_         ? cost_.wait_fma
                        : mma_.is_split() ? cost_.wait_split
                                          : (is_wide_ ? 2 : 1) * cost_.wait_mma;
    // With FMAs, every lane that shares a row of A computes its prologue again. Split-K hides that latency.
    const double repeats = gemm_.forbids_split_k && is_direct_ && is_fma_ ? target_.wave_size / 8.0 : 1;
    const double own = tiles_ * tile * slowdown_ +
                       (cost_.wait_result * results_ + cost_.wait_prologue * repeats * computed_) / threads_;
    if (is_direct_) return own + iterations_ * (cost_.direct_load / tiling_.prefetch + cost_.direct_iteration);
    // A computed operand passes through registers, so a thread waits for its load in each iteration.
    const bool waits_for_loads = computed_ > 0 && tiling_.prefetch < tiling_.stages;
    const double loads = cost_.staged_load / tiling_.prefetch + (waits_for_loads ? cost_.staged_computed_load : 0);
    if (!is_wgmma_)
      return own + iterations_ * (loads + (is_wide_ ? cost_.staged_float_iteration : cost_.staged_iteration)) +
             cost_.staged_start;
    return own + iterations_ * (loads + (tiling_.prefetch + 1 == tiling_.stages ? cost_.wgmma_drain : 0)) +
           cost_.wgmma_start;
  }

  const Target& target_;
  const GemmProblem& gemm_;
  const GemmTiling& tiling_;
  const GemmCostWeights& cost_;
  Mma mma_ = mma_for(target_, gemm_.type);
  bool is_fma_ = !mma_.uses_matrix_cores();
  bool is_wide_ = mma_.operand == ElementType::float32;
  // The weights are for the default compute unit. Another's are taken to differ as its nominal rates do.
  double slowdown_ =
      real(!is_fma_ && is_wide_ ? ComputeUnit{}.tf32_rate : rate_of({}, mma_)) / rate_of(target_.unit, mma_);
  double load_slowdown_ = real(ComputeUnit{}.load_bytes) / target_.unit.load_bytes;
  bool is_direct_ = tiling_.kind == GemmKind::direct;
  bool is_wgmma_ = tiling_.kind == GemmKind::wgmma;
  double threads_ = tiling_.waves() * target_.wave_size;
  double iterations_ = real(std::max<std::int64_t>(ceil_div(gemm_.k, tiling_.k_per_iteration(target_, gemm_.type)), 1));
  double padded_k_ = iterations_ * real(tiling_.k_per_iteration(target_, gemm_.type));
  double steps_ = padded_k_ / (tiling_.split_k * mma_.k);  ///< Of one wave along K.
  double tiles_ = steps_ * tiling_.tiles_m * tiling_.tiles_n;
  double results_ = real(tiling_.rows() * tiling_.columns());
  /// The elements of A that a block's prologue computes.
  double computed_ =
      gemm_.has_plain_operands ? 0 : real(tiling_.rows()) * padded_k_ * (is_direct_ ? tiling_.waves_n : 1);
  double row_bytes_ = static_cast<double>(bytes_of(gemm_.type, gemm_.k));
  double bytes_a_ = real(std::min(tiling_.rows(), gemm_.m)) * row_bytes_;
  double bytes_b_ = real(tiling_.columns()) * row_bytes_;
  std::int64_t blocks_ =
      gemm_.siblings * gemm_.batch * ceil_div(gemm_.m, tiling_.rows()) * ceil_div(gemm_.n, tiling_.columns());
  std::int64_t blocks_per_unit_ = std::max<std::int64_t>(ceil_div(blocks_, target_.compute_units), 1);
  std::int64_t rounds_ = ceil_div(blocks_per_unit_, occupancy());  ///< Of blocks that run together.
};

}  // namespace

double estimate_cycles(const Target& target, const GemmProblem& gemm, const GemmTiling& tiling,
                       const GemmCostWeights& weights) {
  return Estimate{gemm.forbids_split_k ? in_order(target) : target, gemm, tiling, weights}.cycles();
}

double estimate_cycles(const Target& target, const GemmProblem& gemm, const PersistentTiling& tiling,
                       const GemmCostWeights& weights) {
  const Mma mma = mma_for(target, gemm.type);
  const WindowSizes& windows = tiling.windows;
  const rp::PersistentLayout layout = tiling.layout(mma);
  const std::int64_t tiles = gemm.siblings * tiling.tiles(gemm) * tiling.split_k;
  const double rounds = real(ceil_div(tiles, target.compute_units));
  const double share = real(tiles) / (rounds * target.compute_units);
  const double slabs = real(tiling.slabs(gemm.type));

  // For one slab. An instruction takes half a cycle for each column, and reads 64 rows of A and all of B.
  const double instructions =
      windows.taps.count() * tiling.warpgroups * tiling.parts * (mma.is_split() ? 3 : 1) * tiling.row_bytes / 32.0;
  const double bytes_a = layout.slab_rows * tiling.row_bytes;
  const double bytes = bytes_a + layout.slab_stages * layout.stage_bytes();
  const bool converts = gemm.type == ElementType::float32;
  const bool in_registers = mma.is_split() || (converts && !tiling.has_halo());
  const double converted = in_registers ? bytes - bytes_a : converts ? bytes : 0;
  // From registers, A is multiplied a tap at a time, and a consumer waits for each.
  const double waits = in_registers ? windows.taps.count() * tiling.parts : 0;
  const double mmas = weights.ring_mma * instructions * tiling.columns / 2;
  const double consumer = mmas / tiling.warpgroups +
                          waits * (weights.ring_split + (mma.is_split() ? weights.ring_split_sum * tiling.columns : 0));
  const double read = instructions * 32 * (tiling.columns + (mma.is_split() ? 64.0 / 3 : 64));
  const double shared = weights.ring_shared * (read + bytes + (mma.is_split() ? 3 : 2) * converted) / 128;
  constexpr double kPassBytes = 128 * 16;
  // A computed operand passes through registers, and the producer waits for each batch of its loads.
  const double computing = weights.ring_compute * bytes_a / kPassBytes +
                           weights.ring_batch * std::ceil(bytes_a / kPassBytes / tiling.load_batch(true));
  const double producer =
      (bytes * weights.ring_copy + (tiling.producer_registers(mma) > 0 ? bytes_a * weights.ring_shrunk : 0) +
       converted * weights.ring_convert) /
          kPassBytes +
      weights.ring_issue * layout.slab_stages + (windows.are_plain ? 0 : computing);
  // A copy takes as long for a part of a cache line as for all of it.
  const auto pixel_bytes = static_cast<int>(std::min<std::size_t>(bytes_of(gemm.type, windows.channels), 128));
  const double wasted = bytes_a * (std::max(1.0, real(pixel_bytes) / tiling.row_bytes) - 1);
  const double fetched = bytes_a * std::min(1.0, real(windows.width) / tiling.tile_width()) + bytes - bytes_a +
                         weights.ring_waste * wasted;
  const double fetch = fetched * (weights.ring_fetch + share * weights.ring_traffic);
  const double late = std::max(0.0, 1 - tiling.stages / (rounds * slabs * layout.slab_stages));
  const double latency = weights.ring_load * layout.slab_stages / (tiling.stages - (converts ? 2 : 1)) * late;
  constexpr double kSharpness = 6;
  double powers = 0;
  for (const double each : {mmas, consumer, shared, producer, fetch, latency}) powers += std::pow(each, kSharpness);
  const double slab = std::pow(powers, 1 / kSharpness) +
                      (weights.ring_stage / tiling.warpgroups + weights.ring_turn) * layout.slab_stages;
  const double epilogue =
      weights.ring_result * tiling.results() * tiling.warpgroups / tiling.split_k + weights.ring_tile +
      (tiling.split_k > 1
           ? weights.ring_cluster + weights.ring_peer * tiling.split_k + weights.ring_send * layout.inbox_bytes()
           : 0);
  const double first_stage = weights.ring_fill * (bytes_a + layout.stage_bytes()) * (converts ? 2 : 1);
  return weights.ring_start + (converts ? weights.ring_float_start : 0) + first_stage +
         rounds * (slabs * slab + epilogue);
}

}  // namespace reprise::compiler
