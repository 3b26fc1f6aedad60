#include "compiler/schedule/gemv_tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/schedule/tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/library/packed.hpp"

namespace reprise::compiler {

std::string GemvTiling::name() const { return fmt::format("{} columns split {} ahead {}", 16 * tiles, split_k, depth); }

std::int64_t GemvTiling::shared_bytes(const GemvProblem& problem) const {
  const std::int64_t row = (problem.is_staged() ? problem.steps() : 1) * 1024 / problem.bits;
  return row + waves() * problem.rows * problem.matrices * kTileSize * 4;
}

bool suits_mma_gemv(const ir::Program& program, const ir::Node& matmul, const Target& target) {
  // Smaller matrices are better off in chains.
  constexpr std::int64_t kFewestWeights = 1 << 18;
  if (target.mma_family != MmaFamily::mma_sync || !is_half(matmul.type)) return false;
  if (matmul.library_op == &ir::kPackedMatmul) return program[matmul.operands[2]].shape[2].fixed() % 2 == 0;
  if (matmul.op != ir::Op::contract || matmul.shape[0] != 1 || matmul.shape[1] != 1) return false;
  const ir::Node& weights = program[matmul.operands[1]];
  return weights.is_constant && weights.size.fixed() >= kFewestWeights;
}

GemvProblem gemv_problem_of(const ir::Program& program, const ir::Node& matmul) {
  return {.bits = matmul.op == ir::Op::contract ? 16 : matmul.parameters[0].fixed(),
          .batches = matmul.shape[0].most(),
          .rows = matmul.shape[1].most(),
          .columns = matmul.shape[2].most(),
          .length = program[matmul.operands[0]].shape[2].most()};
}

std::vector<GemvTiling> rank_gemv_tilings(const Target& target, const GemvProblem& problem) {
  // So many waves on a compute unit keep memory busy, and leave registers for the next kernel's first loads.
  constexpr double kWavesInUnit = 14;
  constexpr int kMostUnitsInFlight = 16;
  const std::int64_t tiles = problem.batches * ceil_div(problem.columns, kTileSize);
  const double wanted = std::max(kWavesInUnit * target.compute_units / real(tiles), 1.0);
  std::multimap<double, GemvTiling> by_distance;
  for (const int waves : {8, 16}) {
    if (problem.has_norm && waves * target.wave_size != kGemvNormThreads) continue;
    for (int split_k = 1; split_k <= waves && split_k < 2 * problem.steps(); split_k *= 2) {
      const std::int64_t own = ceil_div(problem.steps(), split_k);
      // Rows that are not staged take registers too, and a block of 16 waves has only 128 for each thread.
      const int most = kMostUnitsInFlight / 2 / problem.matrices / (problem.is_staged() && waves == 8 ? 1 : 2);
      for (const int limit : {most, most / 2}) {
        if (limit != most && own <= limit) continue;
        const GemvTiling tiling{waves / split_k, split_k, static_cast<int>(ceil_div(own, ceil_div(own, limit)))};
        const double distance =
            std::abs(std::log2(split_k / wanted)) + (waves == 8 ? 0 : 0.1) + (limit == most ? 0 : 0.05);
        by_distance.emplace(distance, tiling);
      }
    }
  }
  std::vector<GemvTiling> ranked;
  for (const auto& [distance, tiling] : by_distance) ranked.push_back(tiling);
  return ranked;
}

}  // namespace reprise::compiler
