#pragma once

#include <optional>
#include <set>

#include "compiler/codegen/sizes.hpp"
#include "compiler/fusion/fusion.hpp"

/// A chain is several contractions in one kernel. Each is a *stage*, whose result stays in shared memory for later
/// ones. The rows of every stage are `batch` sequences of one length, and a row needs only rows at fixed distances from
/// its own place in the sequence: none for a pointwise layer, the taps of a convolution.
namespace reprise::compiler {

struct Stage {
  ir::Value product;  ///< [1, rows, columns], of weights.
  ir::Value result;   ///< The end of its epilogue.
};

/// The distances at which one stage reads another's rows. All are multiples of `step`.
struct Link {
  std::size_t from = 0;
  std::size_t to = 0;
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::int64_t step = 0;
};

/// Looks into what the stages compute on their way to one another's results.
class StageReader {
 public:
  StageReader(const ir::Program& program, const Fusion& fusion, KernelSizes& sizes, std::vector<Stage> stages);

  const std::vector<Stage>& stages() const { return stages_; }
  bool reads(std::size_t to, std::size_t from) const { return !between(to, from).empty(); }
  /// Nothing if the rows are not at fixed distances.
  std::optional<Link> link(std::size_t to, std::size_t from, const Size& batch) const;
  /// The K of a stage's product, without the zeros that packing has added.
  std::int64_t depth(std::size_t stage) const;
  /// Roughly the instructions for one element of a stage's first operand.
  int operand_cost(std::size_t stage) const;

 private:
  bool is_inlined(ir::Value value) const;
  std::set<ir::Value> computed_for(ir::Value value) const;
  std::set<ir::Value> between(std::size_t to, std::size_t from) const;

  const ir::Program& program_;
  const Fusion& fusion_;
  KernelSizes& sizes_;
  std::vector<Stage> stages_;
  std::set<ir::Value> results_;
};

}  // namespace reprise::compiler
