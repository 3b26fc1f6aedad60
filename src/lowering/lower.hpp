#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "lowering/segment.hpp"
#include "lowering/shape_arithmetic.hpp"
#include "onnx/model.hpp"

/// The engine that turns an ONNX model into IR programs. It defines no operator: src/ops hands it a table of them.
namespace reprise::lowering {

class OperatorTable;

/// For InputSignature::ranges: an extent that may have any value. A plan serves the bucket that this run's value is in.
inline constexpr ir::Range kOpenExtent{0, kMaxElements};

/// One input of a run. Lowering reads `value` only if it decides a shape or a branch. If it is needed but absent,
/// lowering makes a cut: it ends the segment there, and the host reads the value back in every run.
struct InputSignature {
  ElementType type = ElementType::float32;
  Shape shape;
  std::optional<Tensor> value;
  /// For each axis, the extents that the plan should serve; or empty, if the shape is fixed. An axis with more than one
  /// becomes a symbol. These are the plan's first symbols, in the order of the inputs and their axes.
  std::vector<ir::Range> ranges{};
  /// Whether elements of `value` that decide a shape become symbols. Otherwise the plan is for these values alone.
  bool is_value_open = false;

  bool is_open(std::size_t axis) const { return !ranges.empty() && ranges[axis].least != ranges[axis].most; }
  bool has_open_extent() const {
    return std::ranges::any_of(ranges, [](const ir::Range& range) { return range.least != range.most; });
  }
};

/// Gives each ONNX node, named "name (OpType)", the number that ir::Node::origins uses. Lowerings that share a
/// NodeNames use the same numbers.
class NodeNames {
 public:
  int number(const std::string& name);
  /// Gives the name the next number, even if it has one.
  void add(const std::string& name);
  const std::vector<std::string>& all() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, int> numbers_;
};

/// What operators know of the device. It only chooses between lowerings that take the same shapes, so callers that run
/// nothing can leave the defaults.
struct Hardware {
  int largest_cluster = 1;      ///< The most blocks that can exchange values within a kernel.
  bool narrows_floats = false;  ///< The compiler will store float32 values in 16 bits, so their last bits do not count.
  bool has_mma_gemv = false;    ///< See ir::kMaxMmaPackedRows.
};

/// Receives each segment as it is finished. Returns the segment's answer (the value that the host reads at its end), or
/// nothing to stop lowering. The last segment has no answer, nor has one that jumps back to the head of a loop.
using Follow = std::function<std::optional<Tensor>(Segment)>;

/// The support check, which needs no shapes. Throws ErrorCode::unsupported with a list of all the nodes, operators and
/// types that can never be lowered.
void require_supported(const OperatorTable& operators, const onnx::Model& model);

/// Lowers the model along the path that `follow`'s answers choose, and folds shape arithmetic. Runs in which the
/// segments' assumptions hold, and that have the same answers, give the same segments. `symbol_values` are those of a
/// run that has followed a part of the path, and take precedence over `inputs` and the answers. Errors name the node.
/// `model` must outlive the segments.
void lower(const OperatorTable& operators, const onnx::Model& model, const std::vector<InputSignature>& inputs,
           NodeNames& names, const Follow& follow, ir::SymbolValues symbol_values = {}, Hardware hardware = {});

}  // namespace reprise::lowering
