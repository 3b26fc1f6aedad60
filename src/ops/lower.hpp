#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx/model.hpp"

namespace reprise::ops {

/// An input with more elements is data, and never decides a shape.
inline constexpr std::int64_t kMaxShapeInput = 1024;

/// One input of a run. `value` is read only if it decides a shape.
struct InputSignature {
  ElementType type = ElementType::float32;
  Shape shape;
  std::optional<Tensor> value;
};

struct Lowered {
  ir::Program program;                   ///< Its inputs and outputs are the model's, in order.
  std::vector<std::size_t> read_inputs;  ///< The inputs whose values are baked into `program`, ascending.
  std::vector<std::string> node_names;   ///< What ir::Node::origins counts: "name (OpType)".
};

/// Throws ErrorCode::unsupported, naming every node, operator and type that can never be lowered.
void require_supported(const onnx::Model& model);

/// Lowers the model for one signature, folding shape arithmetic. Errors name the node. `model` must outlive the result.
Lowered lower(const onnx::Model& model, const std::vector<InputSignature>& inputs);

}  // namespace reprise::ops
