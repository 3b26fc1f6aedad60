#include "compiler/schedule/chain_tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/schedule/tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

constexpr std::int64_t kMostRows = 256;
// Two blocks must fit in a compute unit, so that the next kernel can load its weights meanwhile.
constexpr std::int64_t kMostSharedBytes = 96 << 10;
constexpr int kBlockRegisters = 1 << 15;
// A thread also holds a tile of A, and a vector of results.
constexpr int kChainSpareRegisters = kSpareRegisters + 2 * kVectorLength;
constexpr std::size_t kMostChainOptions = 8;

// In cycles: from one kernel's last store to the next one's first loaded value.
constexpr double kBoundary = 1900;
constexpr double kLoadLatency = 400;
constexpr double kLayerSquared = 40;
constexpr double kCacheBytesPerCycle = 32;

std::int64_t size_of(ElementType type) { return static_cast<std::int64_t>(bytes_of(type)); }

/// Rows that one access of a wave takes together must start in different banks.
std::int64_t pitch_of(const Target& target, ElementType type, const LayerSizes& layer) {
  const std::int64_t bytes = round_up(layer.columns * size_of(layer.result_type), 64);
  const bool takes_two_rows = mma_for(target, type).family == MmaFamily::mma_sync;
  return (takes_two_rows ? bytes | 64 : bytes + 16) / size_of(layer.result_type);
}

void place_results(const Target& target, const ChainSizes& chain, ChainTiling& tiling) {
  const auto end_of = [&](std::size_t i) {
    const LayerTiling& layer = tiling.layers[i];
    return layer.offset + layer.rows * layer.pitch * size_of(chain.layers[i].result_type);
  };
  for (std::size_t i = 0; i + 1 < chain.layers.size(); ++i) {
    LayerTiling& layer = tiling.layers[i];
    layer.pitch = pitch_of(target, chain.type, chain.layers[i]);
    for (std::size_t other = 0; other < i;) {
      const bool is_in_the_way = chain.layers[other].last_reader >= i && layer.offset < end_of(other) &&
                                 tiling.layers[other].offset < end_of(i);
      if (is_in_the_way) layer.offset = end_of(other);
      other = is_in_the_way ? 0 : other + 1;
    }
    tiling.shared_bytes = std::max(tiling.shared_bytes, end_of(i));
  }
}

/// Each layer's weights are loaded as early as there are registers for them.
void schedule_loads(const Target& target, const ChainSizes& chain, ChainTiling& tiling) {
  const Mma::InChain step = mma_for(target, chain.type).chain;
  const int room = std::clamp(kBlockRegisters / (tiling.waves * target.wave_size), 128, 184) - kChainSpareRegisters;
  const int for_step = mma_for(target, chain.type).b_registers * step.vector / kVectorLength;
  std::vector<std::int64_t> needs;
  std::size_t first = 0;
  for (std::size_t i = 0; i < chain.layers.size(); ++i) {
    const std::int64_t weights = ceil_div(chain.layers[i].depth, step.k) * for_step;
    tiling.layers[i].holds_weights = weights + step.columns <= room;
    needs.push_back(tiling.layers[i].holds_weights ? weights + step.columns : room);
    while (std::reduce(needs.begin() + static_cast<std::ptrdiff_t>(first), needs.end()) > room) ++first;
    tiling.layers[i].loads_at = first;
  }
}

/// The instructions that a wave issues for one tile of a layer.
double tile_cycles(const Target& target, ElementType type, const LayerSizes& layer) {
  const Mma::InChain step = mma_for(target, type).chain;
  const bool is_fma = !mma_for(target, type).uses_matrix_cores();
  const double elements = is_fma ? 2 * kVectorLength : real(kTileSize * step.k) / target.wave_size;
  const double at_peak =
      2 * real(kTileSize * kTileSize * step.k) * kSchedulers / rate_of(target.unit, mma_for(target, type));
  return real(ceil_div(layer.depth, step.k)) *
             (std::max(is_fma ? 100.0 : 36.0, at_peak) + elements * layer.operand_cost) +
         50;
}

double estimate_cycles(const Target& target, const ChainSizes& chain, const ChainTiling& tiling) {
  const Mma::InChain step = mma_for(target, chain.type).chain;
  const bool is_fma = !mma_for(target, chain.type).uses_matrix_cores();
  double waiting = 0;
  double busy = 0;
  for (std::size_t i = 0; i < chain.layers.size(); ++i) {
    const LayerSizes& sizes = chain.layers[i];
    const LayerTiling& layer = tiling.layers[i];
    const std::int64_t across = ceil_div(sizes.columns, kTileSize);
    const std::int64_t down = ceil_div(layer.rows, kTileSize);
    const std::int64_t teams = std::min(tiling.waves / across, down);
    const double turns = real(ceil_div(down, teams));
    const double steps = real(ceil_div(sizes.depth, step.k));
    const double tile = tile_cycles(target, chain.type, sizes);
    const double weights = real(sizes.depth * sizes.columns * size_of(chain.type));
    busy += std::max(turns * tile * std::max(real(teams * across) / kSchedulers, 1.0),
                     weights * real(teams + 1) / (2 * kCacheBytesPerCycle));
    waiting += 60 + turns * (100 + 30 * steps + tile / 2);
    if (!layer.holds_weights) waiting += kLoadLatency * (is_fma ? steps : steps / 4);
    if (i > 0 && layer.loads_at + 1 >= i && layer.loads_at > 0) waiting += kLoadLatency / real(i - layer.loads_at + 1);
  }
  // Measured: long chains lose more than their instructions account for.
  waiting += kLayerSquared * real(std::ssize(chain.layers) * std::ssize(chain.layers));
  const std::int64_t blocks = chain.batch * std::min(chain.stride, chain.length) *
                              ceil_div(ceil_div(chain.length, chain.stride), tiling.layers.back().rows);
  const std::int64_t rounds = ceil_div(blocks, target.compute_units);
  const std::int64_t turns = ceil_div(rounds, 2);
  return kBoundary + real(turns) * waiting + real(turns - 1) * 2 * kLoadLatency + real(rounds) * busy;
}

}  // namespace

void ChainSizes::connect(std::span<const Link> links, std::size_t first) {
  std::int64_t step = 0;
  for (const Link& link : links) step = std::gcd(step, link.step);
  stride = std::max<std::int64_t>(step, 1);
  for (const Link& link : std::views::reverse(links)) {
    LayerSizes& from = layers[link.from - first];
    const std::int64_t low = layers[link.to - first].low + link.low / stride;
    const std::int64_t high = layers[link.to - first].high + link.high / stride;
    const bool is_new = from.last_reader == 0;
    from.low = is_new ? low : std::min(from.low, low);
    from.high = is_new ? high : std::max(from.high, high);
    from.last_reader = std::max(from.last_reader, link.to - first);
  }
}

std::string ChainTiling::name() const { return fmt::format("{} rows {} waves", layers.back().rows, waves); }

std::vector<ChainTiling> rank_chain_tilings(const Target& target, const ChainSizes& chain) {
  std::int64_t widest = 0;
  std::int64_t halo = 0;
  for (const LayerSizes& layer : chain.layers) {
    widest = std::max(widest, layer.columns);
    halo = std::max(halo, layer.high - layer.low);
  }
  // Whole tiles in the last layer or in the tallest, or no more rows than it takes to fill the device.
  const std::int64_t all = ceil_div(chain.length, chain.stride);
  const std::int64_t sequences = chain.batch * std::min(chain.stride, chain.length);
  std::set<std::int64_t> heights{ceil_div(all, std::max<std::int64_t>(target.compute_units / sequences, 1))};
  for (const std::int64_t rows : {16, 32, 48, 64, 128}) heights.insert({rows, round_up(halo + rows, kTileSize) - halo});
  if (halo % kTileSize != 0) heights.insert(round_up(halo, kTileSize) - halo);

  std::vector<ChainTiling> ranked;
  for (const std::int64_t rows : heights) {
    for (const int waves : {2, 4, 8, 16}) {
      const std::int64_t tiles = ceil_div(rows + halo, kTileSize) * ceil_div(widest, kTileSize);
      if (rows + halo > kMostRows || waves * kTileSize < widest || waves * target.wave_size > kMostTileThreads ||
          (waves > 2 && waves >= 2 * tiles)) {
        continue;
      }
      ChainTiling tiling{waves};
      for (const LayerSizes& layer : chain.layers) tiling.layers.push_back({rows + layer.high - layer.low});
      place_results(target, chain, tiling);
      schedule_loads(target, chain, tiling);
      tiling.cycles = estimate_cycles(target, chain, tiling);
      if (tiling.shared_bytes <= std::min<std::int64_t>(target.shared_bytes, kMostSharedBytes))
        ranked.push_back(std::move(tiling));
    }
    if (rows >= all && !ranked.empty()) break;
  }
  std::ranges::stable_sort(ranked, {}, &ChainTiling::cycles);
  ranked.resize(std::min(ranked.size(), kMostChainOptions));
  return ranked;
}

double cycles_apart(const Target& target, ElementType type, std::int64_t rows, const LayerSizes& layer) {
  const double tiles = real(ceil_div(rows, kTileSize) * ceil_div(layer.columns, kTileSize));
  const double bytes = real(rows * (layer.depth + layer.columns) * size_of(type));
  const double busy =
      std::max(tiles * tile_cycles(target, type, layer) / (2 * kSchedulers), bytes / kCacheBytesPerCycle);
  return kBoundary + 300 + busy / target.compute_units;
}

}  // namespace reprise::compiler
