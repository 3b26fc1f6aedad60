#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/target/target.hpp"
#include "ir/program.hpp"

/// Matmuls of a few rows on the matrix unit: see rp::MmaGemv.
namespace reprise::compiler {

/// A block that computes a norm has so many threads, so that every reader of the norm adds its terms in one order.
inline constexpr int kGemvNormThreads = 256;
/// The longest row that a block computes into shared memory, or reduces.
inline constexpr std::int64_t kLongestStagedRow = 16384;

struct GemvProblem {
  std::int64_t bits;  ///< Of a weight.
  std::int64_t batches;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t length;
  int matrices = 1;
  bool has_norm = false;

  /// In a step, a lane loads 16 bytes of a column, and four lanes share that column.
  std::int64_t steps() const { return (length * bits + 511) / 512; }
  bool is_staged() const { return rows == 1 && length <= kLongestStagedRow; }
};

struct GemvTiling {
  int tiles = 1;  ///< Of 16 columns, in a block.
  int split_k = 1;
  int depth = 1;  ///< The steps that a wave has in flight.

  int waves() const { return tiles * split_k; }
  std::string name() const;
  std::int64_t shared_bytes(const GemvProblem& problem) const;
};

/// Whether the kernel can run this contract or packed matmul, and the matmul is of the kind that it is made for.
bool suits_mma_gemv(const ir::Program& program, const ir::Node& matmul, const Target& target);
GemvProblem gemv_problem_of(const ir::Program& program, const ir::Node& matmul);
/// The expected best first.
std::vector<GemvTiling> rank_gemv_tilings(const Target& target, const GemvProblem& problem);

}  // namespace reprise::compiler
