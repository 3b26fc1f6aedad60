#pragma once

#include "models/layer_graph.hpp"

namespace audio {

/// A LayerGraph as kernels/layers.hip takes it. Sizes are in floats, for one instance.
struct LayerProgram {
  /// `chunk` samples pass through the layers at a time, in rows of scratch that are `stride` apart.
  LayerProgram(const LayerGraph& graph, int chunk, int stride);

  std::vector<Instruction> code;
  std::vector<float> weights;
  std::vector<float> state;  ///< Zeros, and the LSTMs' initial values.
  std::vector<Place> rings;
  int scratch = 0;
  int widest = 0;  ///< The channels of the widest layer.
};

}  // namespace audio
