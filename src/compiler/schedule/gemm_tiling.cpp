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

using Kind = ContractionTiling::Kind;

constexpr std::size_t kMostOptions = 12;
constexpr int kMostThreads = 512;
// Of a thread's registers, these may hold tiles; addresses and the epilogue need the rest.
constexpr int kMostTileRegisters = 160;
constexpr int kMostOnOtherUnits = 120;  // AMD's compiler needs more room.
constexpr std::int64_t kMostDirectAhead = 6;
// The first copies of all stages are unrolled.
constexpr std::int64_t kMostStages = 12;
constexpr std::int64_t kMostReusedStages = 6;

class Candidates {
 public:
  Candidates(const Target& target, const Product& product) : target_{target}, product_{product} {}

  std::vector<ContractionTiling> all() && {
    for (const auto& [teams_m, teams_n] : {std::pair{1, 1}, {1, 2}, {2, 1}, {2, 2}, {4, 1}, {4, 2}}) {
      for (const int tiles_m : {1, 2, 4}) {
        for (const int tiles_n : {1, 2, 3, 4}) {
          for (const int teams_k : {1, 2, 3, 4, 6, 8, 12, 16})
            add_direct({Kind::direct, tiles_m, tiles_n, teams_m, teams_n, teams_k});
          for (const int teams_k : {1, 2, 4}) add_staged({Kind::staged, tiles_m, tiles_n, teams_m, teams_n, teams_k});
        }
      }
    }
    if (!target_.wave_groups || !is_half(product_.type)) return std::move(found_);
    for (const auto& [tiles_m, teams_m] : {std::pair{4, 1}, {4, 2}, {8, 1}, {8, 2}}) {
      for (const int tiles_n : {2, 4, 6, 8, 12, 16}) {
        for (const int teams_k : {1, 2, 4}) add_staged({Kind::grouped, tiles_m, tiles_n, teams_m, 1, teams_k});
      }
    }
    return std::move(found_);
  }

 private:
  std::int64_t turns(const ContractionTiling& tiling) const {
    return ceil_div(product_.k, tiling.turn(target_, product_.type));
  }

  /// Half of a block's rows, columns or teams would be idle.
  bool is_too_large(const ContractionTiling& tiling) const {
    const auto exceeds = [](std::int64_t extent, std::int64_t least, std::int64_t whole) {
      return extent > least && extent >= 2 * whole;
    };
    const std::int64_t turn = tiling.turn(target_, product_.type);
    return exceeds(tiling.rows(), kTileSize * tiling.team_waves(), product_.m) ||
           exceeds(tiling.columns(), kTileSize, product_.n) ||
           (tiling.teams_k > 1 && turn - turn / tiling.teams_k >= product_.k);
  }

  bool fits(const ContractionTiling& tiling) const {
    if (product_.is_in_order && tiling.teams_k > 1) return false;
    const int threads = tiling.waves() * target_.wave_size;
    const int registers = tiling.tile_registers(target_, product_.type);
    const int most = target_.matrix_unit == MatrixUnit::mma_sync ? kMostTileRegisters : kMostOnOtherUnits;
    return threads <= kMostThreads && registers <= most && (registers + kOtherRegisters) * threads <= kUnitRegisters &&
           tiling.shared_bytes(product_.type) <= target_.shared_bytes;
  }

  void add_direct(ContractionTiling tiling) {
    if (is_too_large(tiling)) return;
    tiling.ahead = static_cast<int>(std::clamp<std::int64_t>(turns(tiling), 1, kMostDirectAhead));
    while (tiling.ahead > 1 && !fits(tiling)) --tiling.ahead;
    if (fits(tiling)) found_.push_back(tiling);
  }

  void add_staged(ContractionTiling tiling) {
    if (is_too_large(tiling) || tiling.waves() * target_.wave_size < 128) return;
    const auto add = [&](std::int64_t ahead, std::int64_t stages) {
      tiling.ahead = static_cast<int>(ahead);
      tiling.stages = static_cast<int>(stages);
      if (fits(tiling)) found_.push_back(tiling);
    };
    const std::int64_t count = std::max<std::int64_t>(turns(tiling), 1);
    if (product_.has_fixed_k && count <= kMostStages) add(count, count);
    for (std::int64_t stages = 2; stages <= kMostReusedStages; ++stages) {
      if (product_.has_fixed_k && stages >= count) break;
      // A wave group goes on multiplying through the next turn, if it has a stage to spare.
      add(tiling.kind == Kind::grouped && stages > 3 ? stages - 2 : stages - 1, stages);
    }
  }

  const Target& target_;
  const Product& product_;
  std::vector<ContractionTiling> found_;
};

}  // namespace

std::int64_t ContractionTiling::turn(const Target& target, ElementType type) const {
  return teams_k * (kind == Kind::direct ? step_of(product_unit(target, type)) : kSlabDepth);
}

std::int64_t ContractionTiling::shared_bytes(ElementType type) const {
  const auto slab = static_cast<std::int64_t>(bytes_of(type, (rows() + columns()) * kSlabDepth));
  return teams_k * std::max(stages * slab, rows() * (columns() + 8) * 4);
}

int ContractionTiling::tile_registers(const Target& target, ElementType type) const {
  const int sums = tiles_m * tiles_n * 256 / (team_waves() * target.wave_size);
  const auto [a, b] = operand_registers(target, type);
  if (kind == Kind::direct) return sums + ahead * (tiles_m * a + tiles_n * b);
  return kind == Kind::staged ? sums + tiles_m * a + 2 * b : sums;
}

std::string ContractionTiling::name() const {
  constexpr std::array kKinds{"direct", "staged", "grouped"};
  return fmt::format("{} {}x{} by {}x{}x{} ahead {}{}", kKinds.at(static_cast<std::size_t>(kind)), kTileSize * tiles_m,
                     kTileSize * tiles_n, teams_m, teams_n, teams_k, ahead,
                     kind == Kind::direct ? "" : fmt::format("/{}", stages));
}

std::string subject_of(const Target& target, const Product& product) {
  return fmt::format("contraction {} {}x{}x{}x{}{}{}",
                     product_unit(target, product.type) == Unit::tf32 ? "tf32" : name_of(product.type), product.batch,
                     product.m, product.n, product.k, product.is_plain ? "" : " computed",
                     product.is_in_order ? " in order" : "");
}

std::vector<ContractionTiling> rank_tilings(const Target& target, const Product& product) {
  if (target.max_threads == 1)
    return {{.tiles_m = product.m > kTileSize ? 2 : 1, .tiles_n = product.n > kTileSize ? 2 : 1}};
  std::multimap<double, ContractionTiling> by_cost;
  for (const ContractionTiling& tiling : Candidates{target, product}.all())
    by_cost.emplace(estimate_cycles(target, product, tiling), tiling);
  // Near twins of one tiling would teach the tuner little.
  std::vector<ContractionTiling> ranked;
  for (auto entry = by_cost.begin(); entry != by_cost.end() && ranked.size() < kMostOptions; ++entry) {
    const ContractionTiling& tiling = entry->second;
    const auto is_alike = [&](const ContractionTiling& other) {
      return other.kind == tiling.kind && other.rows() == tiling.rows() && other.columns() == tiling.columns();
    };
    const auto is_twin = [&](const ContractionTiling& other) {
      return is_alike(other) && other.teams_k == tiling.teams_k;
    };
    if (std::ranges::count_if(ranked, is_alike) < 2 && std::ranges::none_of(ranked, is_twin)) ranked.push_back(tiling);
  }
  // The estimate may misjudge a whole kind on another device.
  for (const auto& [cost, tiling] : by_cost) {
    if (std::ranges::count(ranked, tiling.kind, &ContractionTiling::kind) == 0) ranked.push_back(tiling);
  }
  return ranked;
}

}  // namespace reprise::compiler
