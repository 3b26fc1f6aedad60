// The weights were fitted to timings on an NVIDIA H200: docs/architecture.md has the method. No other device has been
// measured, so all use these.
#include "compiler/schedule/gemm_cost.hpp"

#include <algorithm>
#include <cmath>

#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using Kind = ContractionTiling::Kind;

class Estimate {
 public:
  Estimate(const Target& target, const Product& product, const ContractionTiling& tiling)
      : target_{target}, product_{product}, tiling_{tiling} {}

  double cycles() const {
    const double traffic = real(blocks_) / target_.compute_units * (bytes_a_ + bytes_b_);
    return real(rounds_) * busy() + real(passes_) * waiting() + 0.0073 * traffic;
  }

 private:
  /// Blocks that share a compute unit at once.
  std::int64_t resident() const {
    const int registers = tiling_.tile_registers(target_, product_.type) + kOtherRegisters;
    const double share = std::max(registers * threads_ / kUnitRegisters,
                                  real(tiling_.shared_bytes(product_.type)) / target_.shared_bytes);
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(1 / share), 1, 16);
  }

  /// How long a block takes up its compute unit's loads, shared memory and arithmetic, which partly overlap.
  double busy() const {
    // What is loaded ahead of the first pass arrives while the kernel before is still running.
    const double late = 1 - std::min(1.0, tiling_.ahead / turns_) / real(passes_);
    const double fetch = 0.011 * bytes_a_ + 0.012 * late * bytes_b_;
    const auto [a, b] = operand_registers(target_, product_.type);
    const double operands_a = 4 * threads_ * steps_ * tiling_.tiles_m * a;
    const double operands_b = 4 * threads_ * steps_ * tiling_.tiles_n * b;
    const double moves = is_direct_ ? (0.013 * operands_a + 0.0044 * late * operands_b) / (unit_ == Unit::fma ? 4 : 1)
                         : is_grouped_ ? 0
                                       : 0.01 * (operands_a + operands_b);
    const double tile = is_grouped_ ? 2.7 : unit_ == Unit::fma ? 89.0 : unit_ == Unit::tf32 ? 17.0 : 7.3;
    const double arithmetic = tiles_ * tile * tiling_.waves() / kSchedulers + 0.2 * computed_;
    return std::hypot(fetch, moves, arithmetic) + sums_ * (0.13 * tiling_.teams_k + 0.03) + 1.4 * tiling_.waves();
  }

  /// The steps of one wave that wait for each other. Other blocks can fill these gaps.
  double waiting() const {
    const double tile = is_grouped_ ? 0 : unit_ == Unit::fma ? 93.0 : (unit_ == Unit::tf32 ? 2 : 1) * 24.0;
    // Each lane that shares a row computes it again. The weights were fitted where splitting K hides that.
    const double repeats = product_.is_in_order && is_direct_ && unit_ == Unit::fma ? target_.wave_size / 8.0 : 1;
    const double own = tiles_ * tile + (24.0 * sums_ + 20.0 * repeats * computed_) / threads_;
    if (is_direct_) return own + turns_ * (230.0 / tiling_.ahead + 140.0);
    // A computed operand passes through registers, so a thread waits for it in each turn.
    const double loads = 570.0 / tiling_.ahead + (computed_ > 0 && tiling_.ahead < tiling_.stages ? 1900.0 : 0);
    if (!is_grouped_) return own + turns_ * (loads + 63.0) + 510.0;
    return own + turns_ * (loads + (tiling_.ahead + 1 == tiling_.stages ? 79.0 : 0)) + 1100.0;
  }

  const Target& target_;
  const Product& product_;
  const ContractionTiling& tiling_;
  Unit unit_ = product_unit(target_, product_.type);
  bool is_direct_ = tiling_.kind == Kind::direct;
  bool is_grouped_ = tiling_.kind == Kind::grouped;
  double threads_ = tiling_.waves() * target_.wave_size;
  double turns_ = real(std::max<std::int64_t>(ceil_div(product_.k, tiling_.turn(target_, product_.type)), 1));
  double depth_ = turns_ * real(tiling_.turn(target_, product_.type));
  double steps_ = depth_ / real(tiling_.teams_k * step_of(unit_));
  double tiles_ = steps_ * tiling_.tiles_m * tiling_.tiles_n;
  double sums_ = real(tiling_.rows() * tiling_.columns());
  double computed_ = product_.is_plain ? 0 : real(tiling_.rows()) * depth_ * (is_direct_ ? tiling_.teams_n : 1);
  double row_bytes_ = static_cast<double>(bytes_of(product_.type, product_.k));
  double bytes_a_ = real(std::min(tiling_.rows(), product_.m)) * row_bytes_;
  double bytes_b_ = real(tiling_.columns()) * row_bytes_;
  std::int64_t blocks_ =
      product_.batch * ceil_div(product_.m, tiling_.rows()) * ceil_div(product_.n, tiling_.columns());
  std::int64_t rounds_ = std::max<std::int64_t>(ceil_div(blocks_, target_.compute_units), 1);
  std::int64_t passes_ = ceil_div(rounds_, resident());
};

}  // namespace

double estimate_cycles(const Target& target, const Product& product, const ContractionTiling& tiling) {
  return Estimate{target, product, tiling}.cycles();
}

}  // namespace reprise::compiler
