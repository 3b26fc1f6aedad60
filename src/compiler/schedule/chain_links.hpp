#pragma once

#include <optional>
#include <set>

#include "compiler/fusion/fusion.hpp"

/// A chain is several narrow matmuls in one kernel. Each is a *layer*, whose result stays in shared memory for later
/// ones. Every layer's rows are `batch` sequences of one length. A row may read only rows at fixed distances from its
/// own: itself for a pointwise layer, and the taps for a convolution.
namespace reprise::compiler {

struct ChainLayer {
  ir::Value matmul;  ///< [1, rows, columns], of weights.
  ir::Value result;  ///< The end of its epilogue.
};

/// The distances at which one layer reads another's rows. All are multiples of `step`.
struct Link {
  std::size_t from = 0;
  std::size_t to = 0;
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::int64_t step = 0;
};

/// Looks into what the layers compute on their way to one another's results.
class LayerReader {
 public:
  LayerReader(const ir::Program& program, const Fusion& fusion, std::vector<ChainLayer> layers);

  const std::vector<ChainLayer>& layers() const { return layers_; }
  bool reads(std::size_t to, std::size_t from) const { return !between(to, from).empty(); }
  /// Nothing if the rows are not at fixed distances.
  std::optional<Link> link(std::size_t to, std::size_t from, const Size& batch) const;
  /// The K of a layer's product, without the zeros that packing has added.
  std::int64_t depth(std::size_t layer) const;
  /// Roughly the instructions for one element of a layer's first operand.
  int operand_cost(std::size_t layer) const;

 private:
  bool is_inlined(ir::Value value) const;
  std::set<ir::Value> computed_for(ir::Value value) const;
  std::set<ir::Value> between(std::size_t to, std::size_t from) const;

  const ir::Program& program_;
  const Fusion& fusion_;
  std::vector<ChainLayer> layers_;
  std::set<ir::Value> results_;
};

}  // namespace reprise::compiler
