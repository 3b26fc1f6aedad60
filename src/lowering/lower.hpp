#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/model.hpp"
#include "ops/segment.hpp"

namespace reprise::ops {

/// A value with more elements is data, which the host does not compute with.
inline constexpr std::int64_t kMaxShapeInput = 64;

/// One input of a run. `value` is read only if it decides a shape or a branch; without one, that takes a cut.
struct InputSignature {
  ElementType type = ElementType::float32;
  Shape shape;
  std::optional<Tensor> value;
};

/// What a lowering took from the values of the model's inputs. It is right for any values that give the same.
struct Assumptions {
  ir::Program program;
  std::vector<std::size_t> inputs;  ///< The model's inputs that are the program's.
  std::vector<Tensor> results;

  /// `value_of` gives the model's input of a place.
  bool hold(const std::function<Tensor(std::size_t)>& value_of) const;
};

/// What ir::Node::origins counts: "name (OpType)". Lowerings that share one number their nodes alike.
class NodeNames {
 public:
  int number(const std::string& name);
  const std::vector<std::string>& all() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, int> numbers_;
};

/// Takes each segment in turn, and gives its answer, or nothing to stop. A last segment, or one that rejoins, has none.
using Follow = std::function<std::optional<Tensor>(Segment)>;

/// Throws ErrorCode::unsupported, naming every node, operator and type that can never be lowered.
void require_supported(const onnx::Model& model);

/// Lowers the model for one signature along one path, folding shape arithmetic. Equal answers give equal segments.
/// Errors name the node. `model` must outlive the segments.
Assumptions lower(const onnx::Model& model, const std::vector<InputSignature>& inputs, NodeNames& names,
                  const Follow& follow);

}  // namespace reprise::ops
