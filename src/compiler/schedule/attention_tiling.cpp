#include "compiler/schedule/attention_tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "compiler/schedule/tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "kernels/attention/layout.hpp"

namespace reprise::compiler {
namespace {

using rp::kKeyGroup;

constexpr int kStep = kKeyGroup;
constexpr std::size_t kMostAttentionOptions = 12;

int steps_of(const AttentionSizes& sizes) { return static_cast<int>(ceil_div(sizes.key_width, kStep)); }
int threads_of(const Target& target, const AttentionTiling& tiling) {
  return tiling.key_splits * tiling.waves * target.wave_size;
}

AttentionTiling plain_tiling(const Target& target, const AttentionSizes& sizes) {
  // Wide values leave no shared memory for more keys.
  const std::int64_t most = sizes.value_width > 128 ? 64 : 128;
  const int keys =
      static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(sizes.keys, 32, most))));
  return {.is_plain = true,
          .waves = target.max_threads == 1 ? 1 : 2 * keys / target.wave_size,
          .key_groups = keys / kKeyGroup,
          .columns = static_cast<int>(round_up(sizes.value_width, kTileSize))};
}

int registers_of(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  const int accumulators = 256 / target.wave_size;
  const int operand = mma_for(target, sizes.type).a_registers;
  const auto in_transit = [&](int width) {
    return 4 * static_cast<int>(
                   ceil_div(tiling.key_groups * kKeyGroup * width / kVectorLength, tiling.waves * target.wave_size));
  };
  const int steps = steps_of(sizes);
  const int keys = tiling.waves == 1 ? 2 * tiling.key_groups * steps * operand : in_transit(steps * kStep);
  return tiling.query_tiles * (steps * operand + (tiling.columns / 16 + 2 * tiling.key_groups) * accumulators) + keys +
         in_transit(tiling.columns) + kSpareRegisters;
}

bool fits(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  const int most = traits_of(target.mma_family).most_attention_registers + kSpareRegisters;
  const int threads = threads_of(target, tiling);
  const int registers = registers_of(target, sizes, tiling);
  return threads <= kMostTileThreads && registers <= most &&
         registers * round_up(threads, 128) <= target.unit.registers &&
         shared_bytes_of(target, sizes, tiling) <= target.shared_bytes;
}

double estimate_cycles(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  constexpr double kLoadLatency = 600;
  constexpr double kCacheBytesPerCycle = 40;
  constexpr double kSharedBytesPerCycle = 128;
  const std::int64_t blocks =
      sizes.heads * ceil_div(sizes.queries, tiling.rows()) * ceil_div(sizes.value_width, tiling.columns);
  const std::int64_t rounds = ceil_div(blocks, target.compute_units);
  const int resident =
      std::max(1, std::min(target.unit.registers / (registers_of(target, sizes, tiling) * threads_of(target, tiling)),
                           target.unit.largest_blocks * target.shared_bytes / shared_bytes_of(target, sizes, tiling)));
  const double iterations = real(ceil_div(sizes.keys, tiling.keys_per_iteration()));
  const double widths = steps_of(sizes) * kStep + tiling.columns;
  const double waves = tiling.key_splits * tiling.waves;

  // What one wave issues in an iteration: the two matmuls, the softmax, and moving its share of the keys.
  const double iteration = tiling.query_tiles * (tiling.key_groups * (1.5 * widths + 110) + tiling.columns / 2.0 + 40) +
                           tiling.key_groups * widths * (0.25 + 1.0 / tiling.waves);
  const double merge = tiling.key_splits * tiling.rows() * (tiling.columns + 16) / 10.0;
  const double fetch = 2 * widths * real(sizes.keys + std::min<std::int64_t>(tiling.rows(), sizes.queries));
  const double shared =
      2 * widths * iterations * tiling.keys_per_iteration() * (tiling.waves == 1 ? 1.5 : tiling.waves + 2);
  const double busy = std::max({fetch / kCacheBytesPerCycle, shared / kSharedBytesPerCycle,
                                waves * iterations * iteration / kSchedulers}) +
                      merge;
  const double barriers = tiling.waves == 1 ? 0 : tiling.stages == 1 && iterations > 1 ? 150 : 100;
  const double alone =
      kLoadLatency + 3 * iteration + barriers + (iterations - 1) * std::max(3 * iteration + barriers, kLoadLatency);
  return real(rounds) * busy + 0.7 * real(ceil_div(rounds, resident)) * alone;
}

std::vector<AttentionTiling> candidates(const Target& target, const AttentionSizes& sizes) {
  std::vector<AttentionTiling> result;
  const auto offer = [&](AttentionTiling tiling) {
    const bool has_loop = sizes.keys > tiling.keys_per_iteration();
    tiling.skips_masked_keys = sizes.may_skip && has_loop && tiling.waves > 1 && sizes.queries > tiling.rows();
    tiling.stages = has_loop && tiling.waves > 1 ? 2 : 1;
    if (!fits(target, sizes, tiling)) tiling.stages = 1;
    if (fits(target, sizes, tiling)) result.push_back(tiling);
  };
  const std::int64_t groups_in_all = ceil_div(sizes.keys, kKeyGroup);
  // Blocks that split the result's columns each compute all the scores.
  for (const int parts : {1, 2, 4}) {
    if (parts > 1 && sizes.value_width < std::int64_t{kKeyGroup} * parts) break;
    const int columns = static_cast<int>(round_up(ceil_div(sizes.value_width, parts), kTileSize));
    for (const auto& [waves, query_tiles] :
         {std::pair{1, 1}, {1, 2}, {2, 1}, {3, 1}, {4, 1}, {8, 1}, {2, 2}, {4, 2}, {8, 2}}) {
      for (const int key_splits : {1, 2, 3, 4, 6, 8, 12}) {
        for (const int key_groups : {1, 2, 3, 4}) {
          if (std::int64_t{key_splits - 1} * key_groups < groups_in_all && key_groups <= groups_in_all)
            offer({.key_splits = key_splits,
                   .waves = waves,
                   .query_tiles = query_tiles,
                   .key_groups = key_groups,
                   .columns = columns});
        }
      }
    }
  }
  return result;
}

}  // namespace

std::string AttentionTiling::name() const {
  if (is_plain) return "plain";
  return fmt::format("{}x{} waves {}x{} keys {}", rows(), columns, waves, key_splits, kKeyGroup * key_groups);
}

int shared_bytes_of(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  return rp::FlashLayout{.has_ldmatrix = target.mma_family == MmaFamily::mma_sync,
                         .key_splits = tiling.key_splits,
                         .waves = tiling.waves,
                         .rows = tiling.rows(),
                         .columns = tiling.columns,
                         .key_groups = tiling.key_groups,
                         .steps = steps_of(sizes),
                         .stages = tiling.stages}
      .bytes();
}

std::vector<AttentionTiling> rank_attention_tilings(const Target& target, const AttentionSizes& sizes) {
  std::multimap<double, AttentionTiling> by_time;
  if (is_half(sizes.type) && mma_for(target, sizes.type).uses_matrix_cores()) {
    for (const AttentionTiling& tiling : candidates(target, sizes))
      by_time.emplace(estimate_cycles(target, sizes, tiling), tiling);
  }
  std::vector<AttentionTiling> ranked;
  for (const auto& entry : by_time) {
    const AttentionTiling& tiling = entry.second;
    const auto is_alike = [&](const AttentionTiling& other) {
      return other.waves == tiling.waves && other.query_tiles == tiling.query_tiles;
    };
    if (ranked.size() + 1 < kMostAttentionOptions && std::ranges::count_if(ranked, is_alike) < 4)
      ranked.push_back(tiling);
  }
  ranked.push_back(plain_tiling(target, sizes));
  return ranked;
}

}  // namespace reprise::compiler
