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

constexpr int kMaxThreads = 512;
constexpr std::int64_t kMostRows = 256;
// Two blocks must fit in a compute unit, so that the next kernel can load its weights meanwhile.
constexpr std::int64_t kMostSharedBytes = 96 << 10;
constexpr int kBlockRegisters = 1 << 15;
constexpr int kOtherRegisters = 56;
constexpr std::size_t kMostOptions = 8;

// In cycles: from one kernel's last store to the next one's first loaded value.
constexpr double kBoundary = 1900;
constexpr double kLoadLatency = 400;
constexpr double kStageSquared = 40;
constexpr double kCacheBytesPerCycle = 32;

std::int64_t size_of(ElementType type) { return static_cast<std::int64_t>(bytes_of(type)); }

/// Rows that one access of a wave takes together must start in different banks.
std::int64_t pitch_of(const Target& target, ElementType type, const StageSizes& stage) {
  const std::int64_t bytes = round_up(stage.columns * size_of(stage.result_type), 64);
  const bool takes_two_rows = product_unit(target, type) != Unit::fma && target.matrix_unit == MatrixUnit::mma_sync;
  return (takes_two_rows ? bytes | 64 : bytes + 16) / size_of(stage.result_type);
}

void place_results(const Target& target, const ChainSizes& chain, ChainTiling& tiling) {
  const auto end_of = [&](std::size_t i) {
    const ChainTiling::Stage& stage = tiling.stages[i];
    return stage.offset + stage.rows * stage.pitch * size_of(chain.stages[i].result_type);
  };
  for (std::size_t i = 0; i + 1 < chain.stages.size(); ++i) {
    ChainTiling::Stage& stage = tiling.stages[i];
    stage.pitch = pitch_of(target, chain.type, chain.stages[i]);
    for (std::size_t other = 0; other < i;) {
      const bool is_in_the_way = chain.stages[other].last_reader >= i && stage.offset < end_of(other) &&
                                 tiling.stages[other].offset < end_of(i);
      if (is_in_the_way) stage.offset = end_of(other);
      other = is_in_the_way ? 0 : other + 1;
    }
    tiling.shared_bytes = std::max(tiling.shared_bytes, end_of(i));
  }
}

/// Each stage's weights are loaded as early as there are registers for them.
void schedule_loads(const Target& target, const ChainSizes& chain, ChainTiling& tiling) {
  const ChainUnit unit = chain_unit(target, chain.type);
  const int room = std::clamp(kBlockRegisters / (tiling.waves * target.wave_size), 128, 184) - kOtherRegisters;
  const int for_step = operand_registers(target, chain.type).second * unit.run / kRunLength;
  std::vector<std::int64_t> needs;
  std::size_t first = 0;
  for (std::size_t i = 0; i < chain.stages.size(); ++i) {
    const std::int64_t weights = ceil_div(chain.stages[i].depth, unit.step) * for_step;
    tiling.stages[i].holds_weights = weights + unit.lanes <= room;
    needs.push_back(tiling.stages[i].holds_weights ? weights + unit.lanes : room);
    while (std::reduce(needs.begin() + static_cast<std::ptrdiff_t>(first), needs.end()) > room) ++first;
    tiling.stages[i].loads_at = first;
  }
}

/// The instructions that a wave issues for one tile of a stage.
double tile_cycles(const Target& target, ElementType type, const StageSizes& stage) {
  const ChainUnit unit = chain_unit(target, type);
  const bool is_fma = product_unit(target, type) == Unit::fma;
  const double elements = is_fma ? 2 * kRunLength : real(kTileSize * unit.step) / target.wave_size;
  return real(ceil_div(stage.depth, unit.step)) * ((is_fma ? 100 : 36) + elements * stage.operand_cost) + 50;
}

double estimate_cycles(const Target& target, const ChainSizes& chain, const ChainTiling& tiling) {
  const ChainUnit unit = chain_unit(target, chain.type);
  const bool is_fma = product_unit(target, chain.type) == Unit::fma;
  double waiting = 0;
  double busy = 0;
  for (std::size_t i = 0; i < chain.stages.size(); ++i) {
    const StageSizes& sizes = chain.stages[i];
    const ChainTiling::Stage& stage = tiling.stages[i];
    const std::int64_t across = ceil_div(sizes.columns, kTileSize);
    const std::int64_t down = ceil_div(stage.rows, kTileSize);
    const std::int64_t teams = std::min(tiling.waves / across, down);
    const double turns = real(ceil_div(down, teams));
    const double steps = real(ceil_div(sizes.depth, unit.step));
    const double tile = tile_cycles(target, chain.type, sizes);
    const double weights = real(sizes.depth * sizes.columns * size_of(chain.type));
    busy += std::max(turns * tile * std::max(real(teams * across) / kSchedulers, 1.0),
                     weights * real(teams + 1) / (2 * kCacheBytesPerCycle));
    waiting += 60 + turns * (100 + 30 * steps + tile / 2);
    if (!stage.holds_weights) waiting += kLoadLatency * (is_fma ? steps : steps / 4);
    if (i > 0 && stage.loads_at + 1 >= i && stage.loads_at > 0) waiting += kLoadLatency / real(i - stage.loads_at + 1);
  }
  // Measured: long chains lose more than their instructions account for.
  waiting += kStageSquared * real(std::ssize(chain.stages) * std::ssize(chain.stages));
  const std::int64_t blocks = chain.batch * std::min(chain.stride, chain.length) *
                              ceil_div(ceil_div(chain.length, chain.stride), tiling.stages.back().rows);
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
    StageSizes& from = stages[link.from - first];
    const std::int64_t low = stages[link.to - first].low + link.low / stride;
    const std::int64_t high = stages[link.to - first].high + link.high / stride;
    const bool is_new = from.last_reader == 0;
    from.low = is_new ? low : std::min(from.low, low);
    from.high = is_new ? high : std::max(from.high, high);
    from.last_reader = std::max(from.last_reader, link.to - first);
  }
}

ChainUnit chain_unit(const Target& target, ElementType type) {
  const Unit unit = product_unit(target, type);
  if (unit == Unit::fma) return {kRunLength, kRunLength, 128 / target.wave_size};
  if (unit == Unit::tf32) return {16, 4, 4};
  return {32, kRunLength, target.matrix_unit == MatrixUnit::mma_sync ? 4 : 256 / target.wave_size};
}

std::string ChainTiling::name() const { return fmt::format("{} rows {} waves", stages.back().rows, waves); }

std::vector<ChainTiling> rank_chain_tilings(const Target& target, const ChainSizes& chain) {
  std::int64_t widest = 0;
  std::int64_t halo = 0;
  for (const StageSizes& stage : chain.stages) {
    widest = std::max(widest, stage.columns);
    halo = std::max(halo, stage.high - stage.low);
  }
  // Whole tiles in the last stage or in the tallest, or no more rows than it takes to fill the device.
  const std::int64_t all = ceil_div(chain.length, chain.stride);
  const std::int64_t sequences = chain.batch * std::min(chain.stride, chain.length);
  std::set<std::int64_t> heights{ceil_div(all, std::max<std::int64_t>(target.compute_units / sequences, 1))};
  for (const std::int64_t rows : {16, 32, 48, 64, 128}) heights.insert({rows, round_up(halo + rows, kTileSize) - halo});
  if (halo % kTileSize != 0) heights.insert(round_up(halo, kTileSize) - halo);

  std::vector<ChainTiling> ranked;
  for (const std::int64_t rows : heights) {
    for (const int waves : {2, 4, 8, 16}) {
      const std::int64_t tiles = ceil_div(rows + halo, kTileSize) * ceil_div(widest, kTileSize);
      if (rows + halo > kMostRows || waves * kTileSize < widest || waves * target.wave_size > kMaxThreads ||
          (waves > 2 && waves >= 2 * tiles)) {
        continue;
      }
      ChainTiling tiling{waves};
      for (const StageSizes& stage : chain.stages) tiling.stages.push_back({rows + stage.high - stage.low});
      place_results(target, chain, tiling);
      schedule_loads(target, chain, tiling);
      tiling.cycles = estimate_cycles(target, chain, tiling);
      if (tiling.shared_bytes <= std::min<std::int64_t>(target.shared_bytes, kMostSharedBytes))
        ranked.push_back(std::move(tiling));
    }
    if (rows >= all && !ranked.empty()) break;
  }
  std::ranges::stable_sort(ranked, {}, &ChainTiling::cycles);
  ranked.resize(std::min(ranked.size(), kMostOptions));
  return ranked;
}

double cycles_apart(const Target& target, ElementType type, std::int64_t rows, const StageSizes& stage) {
  const double tiles = real(ceil_div(rows, kTileSize) * ceil_div(stage.columns, kTileSize));
  const double bytes = real(rows * (stage.depth + stage.columns) * size_of(type));
  const double busy =
      std::max(tiles * tile_cycles(target, type, stage) / (2 * kSchedulers), bytes / kCacheBytesPerCycle);
  return kBoundary + 300 + busy / target.compute_units;
}

}  // namespace reprise::compiler
