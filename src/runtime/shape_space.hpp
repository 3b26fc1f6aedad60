#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/size.hpp"
#include "onnx/model.hpp"
#include "reprise/session.hpp"

namespace reprise::runtime {

/// "1..8x4..512", or as programs print shapes: "[1, 128]", "(128,)". No extent is a scalar's shape. Nothing if the text
/// is no such thing.
std::optional<ShapeRange> parse_shape_range(std::string_view text);
std::string to_string(const ShapeRange& range);
using reprise::to_string;
/// Throws for a name that is no input or open extent of the graph, and for a range that its declarations rule out.
void require_declared(const onnx::Graph& graph, const ShapeRanges& ranges);

/// The shapes that some ranges describe. Each axis of each input is a *variable*, and axes that have one name and one
/// range are the same variable.
class ShapeSpace {
 public:
  /// A value for each variable.
  using Point = std::vector<std::int64_t>;

  struct Variable {
    enum class Source {
      range,   ///< Or the model fixes it.
      sample,  ///< It has the sample's extent, unless it is tied.
      none,    ///< It must be tied.
    };

    std::string name;
    ir::Range range;
    Source source = Source::range;
    std::optional<std::int64_t> in_sample{};
    bool is_tied = false;
    bool is_pinned = false;  ///< Each value needs a plan of its own.

    bool varies() const { return range.least != range.most; }
    bool is_free() const { return varies() && !is_tied; }
  };
  /// The model takes a shape only if `variable` equals `formula`, whose symbols are the variables.
  struct Tie {
    std::size_t variable;
    ir::Size formula;
  };

  /// A key of `ranges` names an input, or else an open extent. Throws for what the model's declarations rule out. The
  /// graph must outlive this.
  ShapeSpace(const onnx::Graph& graph, const ShapeRanges& ranges, const Tensors& samples);

  const onnx::ValueInfo& input(std::size_t place) const { return graph_->inputs[place]; }
  std::size_t input_count() const { return axes_.size(); }
  /// The variable of each axis.
  const std::vector<std::size_t>& axes(std::size_t place) const { return axes_[place]; }
  const std::optional<Tensor>& sample(std::size_t place) const { return samples_[place]; }
  bool varies(std::size_t place) const;

  Shape shape_at(std::size_t place, const Point& point) const;
  /// The sample, repeated or cropped; or zeros. In a short list of integers, one that equals the samples' extent along
  /// an axis that varies is taken for that length, and follows it.
  Tensor value_at(std::size_t place, const Point& point) const;
  /// Sets the tied variables. False if one is then out of its range.
  bool apply_ties(Point& point) const;
  /// "batch = 2, length = 17", for the variables that vary.
  std::string describe(const Point& point) const;

  std::vector<Variable> variables;
  std::vector<Tie> ties;  ///< Each formula reads only free variables and those of earlier ties.

 private:
  std::size_t variable_for(Variable wanted, bool is_named);
  void add_ranged(std::size_t place, const ShapeRange& range);
  void add_other(std::size_t place, const ShapeRanges& ranges);
  void follow_lengths(std::size_t place, const Point& point, Tensor& value) const;

  const onnx::Graph* graph_;
  std::vector<std::optional<Tensor>> samples_;
  std::vector<std::vector<std::size_t>> axes_;
};

}  // namespace reprise::runtime
