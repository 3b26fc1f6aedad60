#pragma once

#include "chain.hpp"
#include "models/layer_graph.hpp"

namespace audio {

/// A run of an ONNX model on one block and the history before it.
struct Window {
  std::string input;
  std::string output;
  std::vector<std::int64_t> shape;  ///< The input's.
  std::map<std::string, std::vector<std::int64_t>> value_shapes;
  int input_axis;  ///< Of time. A negative one counts from the end.
  int output_axis;
  int block;
  int dropped;  ///< The samples after the block in the output.
};

/// The layers that give the same block from the new samples alone. Throws, with the node's name, unless the model is
/// made of convolutions over time, shifts, and functions of one sample.
LayerGraph onnx_layers(const ModelFile& file, const Window& window);

}  // namespace audio
