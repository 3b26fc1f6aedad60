#pragma once

#include <span>
#include <string>

#include "compiler/schedule/chain_links.hpp"
#include "compiler/target/mma.hpp"

namespace reprise::compiler {

struct LayerSizes {
  ElementType result_type;
  std::int64_t columns;
  std::int64_t depth;
  int operand_cost;
  /// Where its rows begin and end, relative to the last layer's, in strides.
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::size_t last_reader = 0;
};

/// A block takes rows that lie `stride` apart, so that dilation does not widen the rows that it needs around them.
struct ChainSizes {
  ElementType type;
  std::int64_t batch;
  std::int64_t length;  ///< Of the last layer's sequences.
  std::int64_t stride = 1;
  std::vector<LayerSizes> layers;

  /// Sets the stride and each layer's rows. `links` are ordered by `to`, and count layers from `first`.
  void connect(std::span<const Link> links, std::size_t first);
};

struct LayerTiling {
  std::int64_t rows;
  std::int64_t offset = 0;     ///< Of its result in shared memory, in bytes.
  std::int64_t pitch = 0;      ///< Of that result's rows, in elements.
  bool holds_weights = false;  ///< They all fit in registers.
  std::size_t loads_at = 0;    ///< Its weights' loads are issued before this layer.
};

struct ChainTiling {
  int waves;
  std::vector<LayerTiling> layers;
  std::int64_t shared_bytes = 0;
  double cycles = 0;  ///< Expected of the kernel.

  std::string name() const;
};

/// The expected fastest first. None if the chain does not fit in a block.
std::vector<ChainTiling> rank_chain_tilings(const Target& target, const ChainSizes& chain);
/// What a layer with this many rows would take at least as a kernel of its own, on the scale of ChainTiling::cycles.
double cycles_apart(const Target& target, ElementType type, std::int64_t rows, const LayerSizes& layer);

}  // namespace reprise::compiler
