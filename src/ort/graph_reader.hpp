#pragma once

#include <map>
#include <span>

#include "onnx/model.hpp"
#include "ort/api.hpp"
#include "ort/user_initializers.hpp"

namespace reprise::ort {

using Values = std::vector<Ort::ConstValueInfo>;

/// What a node reads, its subgraphs included. Inputs that are left out are not listed.
Values values_read_by(const Ort::ConstNode& node);
/// The node's outputs, without optional ones that are omitted.
Values outputs_of(const Ort::ConstNode& node);

onnx::ValueInfo describe(const Ort::ConstValueInfo& value);

/// A graph that has only this one's inputs.
onnx::Graph inputs_of(const Ort::ConstGraph& graph);

/// Reads an ONNX Runtime tensor in place, wherever it lies.
Tensor view_of(const Ort::ConstValue& value);

/// Turns ONNX Runtime's nodes into the description that the ONNX reader gives.
class GraphReader {
 public:
  enum class Weights { viewed, copied };

  /// Viewed weights are valid only while the graph is.
  GraphReader(const Ort::ConstGraph& graph, const UserInitializers& given, Weights weights, const Limits& limits);

  /// Constants among `inputs` become weights. Inputs have the shapes that ONNX Runtime has inferred.
  onnx::Model read(std::span<const Ort::ConstNode> nodes, const Values& inputs, const Values& outputs);
  /// The size of the weights read so far.
  std::size_t weight_bytes() const { return weight_bytes_; }

 private:
  onnx::Graph read_graph(std::span<const Ort::ConstNode> nodes, const Values& inputs, const Values& outputs, int depth);
  onnx::Node read_node(const Ort::ConstNode& source, int depth, onnx::Graph& graph);
  void note_constant(const Ort::ConstValueInfo& value, onnx::Graph& graph);

  onnx::Opsets opsets_;
  const UserInitializers& given_;
  Weights weights_;
  Limits limits_;
  std::map<const void*, Tensor> known_;  ///< By the address of their source.
  std::size_t weight_bytes_ = 0;
};

}  // namespace reprise::ort
