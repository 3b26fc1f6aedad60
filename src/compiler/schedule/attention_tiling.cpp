#include "compiler/schedule/attention_tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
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
  return {.kind = AttentionKind::plain,
          .waves = target.max_threads == 1 ? 1 : 2 * keys / target.wave_size,
          .key_groups = keys / kKeyGroup,
          .columns = static_cast<int>(round_up(sizes.value_width, kTileSize))};
}

int element_bytes(const AttentionSizes& sizes) { return static_cast<int>(bytes_of(sizes.type)); }

int registers_of(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  const int accumulators = 256 / target.wave_size;
  const int logits = tiling.query_tiles * 2 * tiling.key_groups * accumulators;
  const int common = tiling.query_tiles * tiling.columns / 16 * accumulators + logits + logits * sizes.bias_bytes / 4 +
                     kSpareRegisters;
  const Mma mma = mma_for(target, sizes.type);
  const auto in_transit = [&](int width) {
    return 2 * element_bytes(sizes) *
           static_cast<int>(
               ceil_div(tiling.key_groups * kKeyGroup * width / kVectorLength, tiling.waves * target.wave_size));
  };
  const int steps = steps_of(sizes);
  if (tiling.kind == AttentionKind::wgmma) {
    const int masks = sizes.loads_masks ? 32 : 0;
    if (is_half(sizes.type)) return common + masks + logits / 2;
    const int held = static_cast<int>(round_up(in_transit(std::max(steps * kStep, tiling.columns)), 32));
    return common + masks + held + (mma.is_split() ? std::max((steps - 1) * logits, logits + tiling.columns / 2) : 16);
  }
  const int operand = mma.a_registers;
  const int splitting = mma.is_split() ? 16 * (1 + tiling.query_tiles) : 0;
  const int keys = tiling.waves == 1 ? 2 * tiling.key_groups * steps * operand : in_transit(steps * kStep);
  return common + splitting + tiling.query_tiles * steps * operand + keys + in_transit(tiling.columns);
}

bool fits(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  const int most = traits_of(target.mma_family).most_attention_registers + kSpareRegisters;
  const int threads = threads_of(target, tiling);
  const int registers = registers_of(target, sizes, tiling);
  return threads <= kMostTileThreads && registers <= most &&
         registers * round_up(threads, 128) <= target.unit.registers &&
         shared_bytes_of(target, sizes, tiling) <= target.shared_bytes;
}

/// How many blocks a compute unit runs at once.
int resident_blocks(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  return std::max(1,
                  std::min(target.unit.registers / (registers_of(target, sizes, tiling) * threads_of(target, tiling)),
                           target.unit.largest_blocks * target.shared_bytes / shared_bytes_of(target, sizes, tiling)));
}

std::int64_t blocks_of(const AttentionSizes& sizes, const AttentionTiling& tiling) {
  return sizes.heads * ceil_div(sizes.queries, tiling.rows()) * ceil_div(sizes.value_width, tiling.columns);
}

/// The iterations of a block whose queries each see `keys` keys.
double iterations_for(const AttentionSizes& sizes, const AttentionTiling& tiling, double keys) {
  const double step = tiling.keys_per_iteration();
  const double all = real(ceil_div(sizes.keys, tiling.keys_per_iteration()));
  return sizes.band_edges == 0
             ? all
             : std::min(all, (keys + sizes.band_edges * std::max<double>(tiling.rows(), step) / 2) / step);
}

/// A block's cycles: those for which it occupies the compute unit's busiest part, and those that it takes by itself.
struct BlockCycles {
  double busy;
  double alone;
};

constexpr double kAttentionLoadLatency = 600;
constexpr double kAttentionCacheBytesPerCycle = 40;

/// How many times longer a matmul takes than in float16.
double slowness_of(const Target& target, const AttentionSizes& sizes) {
  return real(target.unit.half_rate) / rate_of(target.unit, mma_for(target, sizes.type));
}

/// The TF32 parts that each float32 operand becomes, or 0 for 16-bit operands.
double parts_of(const Target& target, const AttentionSizes& sizes) {
  return is_half(sizes.type) ? 0 : mma_for(target, sizes.type).is_split() ? 2 : 1;
}

double merge_cycles(const AttentionTiling& tiling) {
  return tiling.key_splits * tiling.rows() * (tiling.columns + 16) / 10.0;
}

BlockCycles flash_cycles(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling,
                         double iterations) {
  constexpr double kSharedBytesPerCycle = 128;
  const double widths = steps_of(sizes) * kStep + tiling.columns;
  const double bytes = element_bytes(sizes) * widths;
  const double waves = tiling.key_splits * tiling.waves;
  const double products = (1.5 * slowness_of(target, sizes) + 1.2 * parts_of(target, sizes)) * widths;

  // What one wave issues in an iteration: the two matmuls, the softmax, and moving its share of the keys.
  const double iteration = tiling.query_tiles * (tiling.key_groups * (products + 110) + tiling.columns / 2.0 + 40) +
                           tiling.key_groups * bytes / 2 * (0.25 + 1.0 / tiling.waves);
  const double keys = std::min(real(sizes.keys), iterations * tiling.keys_per_iteration());
  const double fetch = bytes * (keys + real(std::min<std::int64_t>(tiling.rows(), sizes.queries)));
  const double shared = bytes * iterations * tiling.keys_per_iteration() * (tiling.waves == 1 ? 1.5 : tiling.waves + 2);
  const double barriers = tiling.waves == 1 ? 0 : tiling.stages == 1 && iterations > 1 ? 150 : 100;
  return {std::max({fetch / kAttentionCacheBytesPerCycle, shared / kSharedBytesPerCycle,
                    waves * iterations * iteration / kSchedulers}) +
              merge_cycles(tiling),
          kAttentionLoadLatency + 3 * iteration + barriers +
              (iterations - 1) * std::max(3 * iteration + barriers, kAttentionLoadLatency)};
}

BlockCycles wgmma_cycles(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling,
                         double iterations) {
  const double widths = steps_of(sizes) * kStep + tiling.columns;
  const double warpgroups = tiling.waves / 4.0;
  // Rounding or splitting float32 keys takes longer than multiplying them, and a split's warpgroups share that work.
  const double parts = parts_of(target, sizes);
  const double conversion = 2.5 * parts * widths / warpgroups;
  const double iteration =
      tiling.key_groups * (65 + 0.8 * slowness_of(target, sizes) * widths + conversion) + 50 + 125 * parts;
  // Warpgroups that share their keys want the matrix unit at the same times.
  const double collisions = is_half(sizes.type) ? 1 + 0.25 * (warpgroups - 1) : 1;
  const double fetch = element_bytes(sizes) * widths * iterations * tiling.keys_per_iteration();
  const double prologue = sizes.has_plain_keys ? 0 : 2 * kAttentionLoadLatency;
  return {std::max(fetch / (1.2 * kAttentionCacheBytesPerCycle),
                   tiling.key_splits * warpgroups * collisions * iterations * iteration) +
              merge_cycles(tiling),
          3 * kAttentionLoadLatency + iterations * (2.2 * iteration + 100 + prologue)};
}

double estimate_cycles(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  const auto cycles_for = [&](double keys) {
    const double iterations = iterations_for(sizes, tiling, keys);
    return tiling.kind == AttentionKind::wgmma ? wgmma_cycles(target, sizes, tiling, iterations)
                                               : flash_cycles(target, sizes, tiling, iterations);
  };
  const auto total = [](const BlockCycles& block, std::int64_t rounds, int resident) {
    return real(rounds) * block.busy + 0.7 * real(ceil_div(rounds, resident)) * block.alone;
  };
  // The longest blocks start first, so a compute unit has either as many of those as fit, or its share of average ones.
  const std::int64_t rounds = ceil_div(blocks_of(sizes, tiling), target.compute_units);
  const int resident = resident_blocks(target, sizes, tiling);
  return std::max(total(cycles_for(real(sizes.first_keys + sizes.last_keys) / 2), rounds, resident),
                  total(cycles_for(real(std::max(sizes.first_keys, sizes.last_keys))),
                        std::min<std::int64_t>(rounds, resident), resident));
}

void add_wgmma_candidates(const Target& target, const AttentionSizes& sizes, std::vector<AttentionTiling>& result) {
  // wgmma has no form for 160 or 224 columns.
  const auto columns = static_cast<int>(round_up(sizes.value_width, sizes.value_width > 128 ? 64 : kKeyGroup));
  for (const auto& [warpgroups, key_splits] : {std::pair{1, 1}, {2, 1}, {1, 2}, {1, 3}, {1, 4}}) {
    for (const int key_groups : {1, 2, 3, 4}) {
      AttentionTiling tiling{.kind = AttentionKind::wgmma,
                             .key_splits = key_splits,
                             .waves = 4 * warpgroups,
                             .key_groups = key_groups,
                             .stages = is_half(sizes.type) ? 2 : 1,
                             .columns = columns};
      if (std::int64_t{key_splits - 1} * key_groups * kKeyGroup >= sizes.keys || !fits(target, sizes, tiling)) continue;
      tiling.resident = resident_blocks(target, sizes, tiling);
      result.push_back(tiling);
    }
  }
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
  if (target.has_wgmma && sizes.queries > 32) add_wgmma_candidates(target, sizes, result);
  const std::int64_t groups_in_all = ceil_div(sizes.keys, kKeyGroup);
  // Blocks that split the result's columns each compute all the scores.
  for (const int parts : {1, 2, 4}) {
    if (parts > 1 && sizes.value_width < std::int64_t{kKeyGroup} * parts) break;
    const int columns = static_cast<int>(round_up(ceil_div(sizes.value_width, parts), kTileSize));
    for (const auto& [waves, query_tiles] :
         {std::pair{1, 1}, {1, 2}, {2, 1}, {3, 1}, {4, 1}, {8, 1}, {2, 2}, {4, 2}, {8, 2}}) {
      for (const int key_splits : {1, 2, 3, 4, 5, 6, 8, 9, 12}) {
        // A cache that grows has one key more than a power of two.
        if ((key_splits == 5 || key_splits == 9) && sizes.queries > kTileSize) continue;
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
  if (is_plain()) return "plain";
  return fmt::format("{}{}x{} waves {}x{} keys {}{}", kind == AttentionKind::wgmma ? "wgmma " : "", rows(), columns,
                     waves, key_splits, kKeyGroup * key_groups, cluster > 1 ? fmt::format(" cluster {}", cluster) : "");
}

Mma mma_of(const Target& target, ElementType type, AttentionKind kind) {
  Target exact = without_splitting(target);
  exact.allows_tf32 = false;
  return mma_for(kind == AttentionKind::plain ? exact : target, type);
}

int shared_bytes_of(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling) {
  if (tiling.is_plain()) return 0;
  if (tiling.kind == AttentionKind::wgmma) {
    return rp::WgmmaAttentionLayout{.element_bytes = element_bytes(sizes),
                                    .parts = mma_for(target, sizes.type).is_split() ? 2 : 1,
                                    .key_splits = tiling.key_splits,
                                    .rows = tiling.rows(),
                                    .columns = tiling.columns,
                                    .keys = tiling.key_groups * kKeyGroup,
                                    .steps = steps_of(sizes),
                                    .stages = tiling.stages}
        .bytes();
  }
  return rp::FlashLayout{.element_bytes = element_bytes(sizes),
                         .has_ldmatrix = target.mma_family == MmaFamily::mma_sync && is_half(sizes.type),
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
  if (mma_for(target, sizes.type).uses_matrix_cores()) {
    for (const AttentionTiling& tiling : candidates(target, sizes))
      by_time.emplace(estimate_cycles(target, sizes, tiling), tiling);
  }
  std::vector<AttentionTiling> ranked;
  for (const auto& entry : by_time) {
    const AttentionTiling& tiling = entry.second;
    const auto is_alike = [&](const AttentionTiling& other) {
      return other.kind == tiling.kind && other.waves == tiling.waves && other.query_tiles == tiling.query_tiles;
    };
    const bool is_first_of_its_kind = std::ranges::count(ranked, tiling.kind, &AttentionTiling::kind) == 0;
    if (is_first_of_its_kind ||
        (ranked.size() + 1 < kMostAttentionOptions && std::ranges::count_if(ranked, is_alike) < 4))
      ranked.push_back(tiling);
  }
  ranked.push_back(plain_tiling(target, sizes));
  return ranked;
}

void add_cluster_tilings(const Target& target, const AttentionSizes& sizes, std::vector<AttentionTiling>& ranked) {
  constexpr std::int64_t kFewestKeys = 512;
  constexpr std::int64_t kMostQueries = 64;
  constexpr double kMergeCycles = 2000;
  constexpr int kOptionsForEach = 3;
  if (!is_half(sizes.type) || sizes.last_keys <= kFewestKeys || sizes.queries > kMostQueries || ranked[0].is_plain())
    return;
  std::multimap<double, AttentionTiling> by_time;
  for (int cluster = 2; cluster <= target.most_cluster; cluster *= 2) {
    AttentionSizes part = sizes;
    part.heads *= cluster;
    for (std::int64_t* keys : {&part.keys, &part.first_keys, &part.last_keys}) *keys = ceil_div(*keys, cluster);
    int count = 0;
    for (AttentionTiling tiling : rank_attention_tilings(target, part)) {
      if (tiling.kind != AttentionKind::flash || tiling.key_splits == 1 || ++count > kOptionsForEach) continue;
      tiling.cluster = cluster;
      by_time.emplace(estimate_cycles(target, part, tiling) + kMergeCycles, tiling);
    }
  }
  if (by_time.empty()) return;
  for (const AttentionTiling& tiling : ranked)
    by_time.emplace(tiling.is_plain() ? HUGE_VAL : estimate_cycles(target, sizes, tiling), tiling);
  ranked.clear();
  for (const auto& [cycles, tiling] : by_time) ranked.push_back(tiling);
}

}  // namespace reprise::compiler
