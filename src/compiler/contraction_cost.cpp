#include "compiler/contraction_cost.hpp"

#include <algorithm>

#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

double estimate_cycles(const Target& target, const Product& product, const ContractionTiling& tiling) {
  using Kind = ContractionTiling::Kind;
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const Unit unit = product_unit(target, product.type);
  const std::int64_t threads = std::int64_t{tiling.waves()} * target.wave_size;
  const std::int64_t turn = tiling.turn(target, product.type);
  const std::int64_t turns = ceil_div(product.k, turn);
  const std::int64_t steps = turns * turn / tiling.teams_k / step_of(unit);
  const std::int64_t blocks =
      product.batch * ceil_div(product.m, tiling.rows()) * ceil_div(product.n, tiling.columns());
  const std::int64_t rounds = ceil_div(blocks, target.compute_units);
  const std::int64_t resident = std::clamp<std::int64_t>(
      std::min(kUnitRegisters / ((tiling.tile_registers(target, product.type) + kOtherRegisters) * threads),
               target.shared_bytes / tiling.shared_bytes(product.type)),
      1, 8);
  const auto [a, b] = operand_registers(target, product.type);
  const double fetch =
      real(std::min(tiling.rows(), product.m) + tiling.columns()) * real(bytes_of(product.type, product.k)) / 40;
  const double operands = real(threads * steps * 4 * (tiling.tiles_m * a + tiling.tiles_n * b));
  const double load = tiling.kind == Kind::direct   ? operands / 64
                      : tiling.kind == Kind::staged ? operands / 128 + fetch / 3
                                                    : 0;
  const double tile = unit == Unit::fma ? 80 : unit == Unit::tf32 ? 60 : tiling.kind == Kind::grouped ? 4 : 26;
  const double wave = real(steps * tiling.tiles_m * tiling.tiles_n) * tile;
  const double sums = real(tiling.rows() * tiling.columns());
  const double busy = std::max({fetch, load, wave * tiling.waves() / 4}) + sums * (tiling.teams_k + 4) / 32;
  const bool is_late = tiling.kind != Kind::direct && !product.is_plain && tiling.ahead < tiling.stages;
  const double alone = 500 * real(is_late ? turns : ceil_div(turns, tiling.ahead)) +
                       (tiling.kind == Kind::direct ? 0 : 60 * real(turns) + 150) + wave / 2 +
                       20 * sums / real(threads);
  return real(rounds) * busy + real(ceil_div(rounds, resident)) * alone;
}

}  // namespace reprise::compiler
