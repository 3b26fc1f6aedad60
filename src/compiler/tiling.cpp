#include "compiler/tiling.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

// The least that any supported GPU gives a kernel without being asked.
constexpr std::int64_t kSharedBytes = 48 << 10;
constexpr int kMaxThreads = 512;
constexpr int kUnitRegisters = 1 << 16;
// Of a thread's registers, these hold tiles; addresses and the epilogue need the rest.
constexpr int kTileRegisters = 160;
constexpr int kOtherRegisters = 48;

/// What one tile costs a wave.
struct UnitCosts {
  int a_registers;
  int b_registers;
  double cycles;  ///< For one step.
};

UnitCosts costs_of(const Target& target, ElementType type) {
  if (uses_matrix_unit(target, type)) {
    const int registers = target.matrix_unit == MatrixUnit::wmma_rdna3 ? 16 : 256 / target.wave_size;
    return {registers, registers, 16};
  }
  // Halves take as many, once they are widened.
  return {2 * kRunLength, 128 / target.wave_size * kRunLength, 80};
}

int tile_registers(const Target& target, const UnitCosts& costs, const ContractionTiling& tiling) {
  return tiling.tiles_m * tiling.tiles_n * 256 / target.wave_size +
         tiling.depth * (tiling.tiles_m * costs.a_registers + tiling.tiles_n * costs.b_registers);
}

bool fits(const Target& target, const UnitCosts& costs, const ContractionTiling& tiling) {
  const int threads = tiling.waves() * target.wave_size;
  const int registers = tile_registers(target, costs, tiling);
  return threads <= kMaxThreads && registers <= kTileRegisters &&
         (registers + kOtherRegisters) * threads <= kUnitRegisters &&
         tiling.waves_k * tiling.rows() * (tiling.columns() + 8) * 4 <= kSharedBytes;
}

double estimate_cycles(const Target& target, const Product& product, const ContractionTiling& tiling) {
  constexpr double kLoadLatency = 500;
  constexpr double kCacheBytesPerCycle = 32;  // from the shared cache into one compute unit
  constexpr double kLocalBytesPerCycle = 64;  // from its own
  constexpr double kSchedulers = 4;
  const UnitCosts costs = costs_of(target, product.type);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const std::int64_t threads = std::int64_t{tiling.waves()} * target.wave_size;
  const std::int64_t turns = ceil_div(ceil_div(product.k, unit_step(target, product.type)), tiling.waves_k);
  const std::int64_t blocks =
      product.batch * ceil_div(product.m, tiling.rows()) * ceil_div(product.n, tiling.columns());
  const std::int64_t rounds = ceil_div(blocks, target.compute_units);
  const std::int64_t resident = std::clamp<std::int64_t>(
      kUnitRegisters / ((tile_registers(target, costs, tiling) + kOtherRegisters) * threads), 1, 8);

  const double fetch = real(std::min(tiling.rows(), product.m) + tiling.columns()) *
                       real(bytes_of(product.type, product.k)) / kCacheBytesPerCycle;
  const double load =
      real(threads * turns * 4 * (tiling.tiles_m * costs.a_registers + tiling.tiles_n * costs.b_registers)) /
      kLocalBytesPerCycle;
  const double wave = real(turns * tiling.tiles_m * tiling.tiles_n) * costs.cycles;
  const double sums = real(tiling.rows() * tiling.columns());
  const double epilogue = sums * (tiling.waves_k + 4) / 16;
  const double busy = std::max({fetch, load, wave * tiling.waves() / kSchedulers}) + epilogue;
  const double alone = kLoadLatency * real(ceil_div(turns, tiling.depth)) + wave + 30 * sums / real(threads);
  return real(rounds) * busy + real(ceil_div(rounds, resident)) * alone;
}

std::vector<ContractionTiling> candidates(const Target& target, const Product& product) {
  const UnitCosts costs = costs_of(target, product.type);
  const std::int64_t steps = ceil_div(product.k, unit_step(target, product.type));
  std::vector<ContractionTiling> result;
  for (const int waves_k : {1, 2, 3, 4, 6, 8, 12, 16}) {
    if (waves_k > steps) break;
    for (const auto& [waves_m, waves_n] : {std::pair{1, 1}, {1, 2}, {2, 1}, {2, 2}, {4, 1}}) {
      for (const int tiles_m : {1, 2, 4}) {
        for (const int tiles_n : {1, 2, 3, 4}) {
          const int depth = static_cast<int>(std::min<std::int64_t>(ceil_div(steps, waves_k), 6));
          ContractionTiling tiling{tiles_m, tiles_n, waves_m, waves_n, waves_k, depth};
          while (tiling.depth > 1 && !fits(target, costs, tiling)) --tiling.depth;
          if (fits(target, costs, tiling)) result.push_back(tiling);
        }
      }
    }
  }
  return result;
}

}  // namespace

bool uses_matrix_unit(const Target& target, ElementType type) {
  return is_half(type) && target.matrix_unit != MatrixUnit::none;
}

std::int64_t unit_step(const Target& target, ElementType type) {
  return uses_matrix_unit(target, type) ? 32 : kRunLength;
}

ContractionTiling tile_contraction(const Target& target, const Product& product) {
  if (target.max_threads == 1)
    return {.tiles_m = product.m > kTileSize ? 2 : 1, .tiles_n = product.n > kTileSize ? 2 : 1};
  return std::ranges::min(candidates(target, product), {},
                          [&](const ContractionTiling& tiling) { return estimate_cycles(target, product, tiling); });
}

AttentionTiling tile_attention(const Target& target, std::int64_t keys, std::int64_t value_size) {
  // Wide values leave no shared memory for more keys.
  const std::int64_t most = value_size > 128 ? 64 : 128;
  const int block =
      static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(keys, 32, most))));
  return {.waves = target.max_threads == 1 ? 1 : 2 * block / target.wave_size, .keys = block};
}

}  // namespace reprise::compiler
