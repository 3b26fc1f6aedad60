#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "lowering/segment.hpp"
#include "onnx/model.hpp"

/// The engine that turns an ONNX model into IR programs. It defines no operator: src/ops hands it a table of them.
namespace reprise::lowering {

class OperatorTable;

/// The most elements in a value that may be shape arithmetic. Larger values that depend on inputs are left to the
/// device.
inline constexpr std::int64_t kMaxShapeInput = 64;

/// One input of a run. Lowering reads `value` only if it decides a shape or a branch. If it is needed but absent,
/// lowering makes a cut: it ends the segment there, and the host reads the value back in every run.
struct InputSignature {
  ElementType type = ElementType::float32;
  Shape shape;
  std::optional<Tensor> value;
};

/// The guard of a lowering: a program that computes what lowering derived from input values, and the results that it
/// got. The lowering is valid for any inputs that give the same results.
struct Assumptions {
  ir::Program program;
  std::vector<std::size_t> inputs;  ///< For each input of `program`, the index of the model's input.
  std::vector<Tensor> results;

  /// Whether the inputs give `results`. `value_of` returns the model's input with a given index.
  bool hold(const std::function<Tensor(std::size_t)>& value_of) const;
};

/// Gives each ONNX node, named "name (OpType)", the number that ir::Node::origins uses. Lowerings that share a
/// NodeNames use the same numbers.
class NodeNames {
 public:
  int number(const std::string& name);
  const std::vector<std::string>& all() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, int> numbers_;
};

/// Receives each segment as it is finished. Returns the segment's answer (the value that the host reads at its end), or
/// nothing to stop lowering. The last segment has no answer, nor has one that jumps back to the head of a loop.
using Follow = std::function<std::optional<Tensor>(Segment)>;

/// The support check, which needs no shapes. Throws ErrorCode::unsupported with a list of all the nodes, operators and
/// types that can never be lowered.
void require_supported(const OperatorTable& operators, const onnx::Model& model);

/// Lowers the model for one set of input shapes, along the path that `follow`'s answers choose, and folds shape
/// arithmetic. The same answers always give the same segments. Errors name the node. `model` must outlive the segments.
Assumptions lower(const OperatorTable& operators, const onnx::Model& model, const std::vector<InputSignature>& inputs,
                  NodeNames& names, const Follow& follow);

}  // namespace reprise::lowering
