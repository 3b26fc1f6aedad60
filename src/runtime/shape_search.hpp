#pragma once

#include <set>

#include "ops/lower.hpp"
#include "runtime/shape_space.hpp"

namespace reprise::runtime {

/// For each variable, the values that it may have.
using Box = std::vector<ir::Range>;

/// The points for which lowering takes one course, to a plan or to a refusal. For one thread at a time.
struct Course {
  Box box;
  std::vector<std::size_t> symbols;  ///< The variable of each symbol that is an input's extent.
  lowering::Assumptions assumed;
  std::vector<std::int64_t> values{};

  bool holds(const ShapeSpace& space, const ShapeSpace::Point& point);
};

/// Turns the points of a space into what lowering takes, and what it gives back into courses.
class Signatures {
 public:
  /// What a plan is made for.
  enum class Kind {
    open,     ///< As in Session::run: the bucket of each open extent, and of each value that decides a shape.
    clipped,  ///< As in Session::prepare, but for the part of a bucket that lies in the space.
    whole,    ///< The same for the whole space.
  };

  /// `state` lists the inputs that are state. The model and the space must outlive this.
  Signatures(const onnx::Model& model, const ShapeSpace& space, Kind kind, std::set<std::size_t> state = {})
      : model_{model}, space_{space}, kind_{kind}, state_{std::move(state)} {}

  const onnx::Model& model() const { return model_; }
  const ShapeSpace& space() const { return space_; }
  Kind kind() const { return kind_; }
  std::vector<ops::InputSignature> at(const ShapeSpace::Point& point) const;
  /// Throws if lowering has read the value of an input that has no sample.
  Course course_of(const std::vector<ops::InputSignature>& signature, lowering::Assumptions assumed) const;

 private:
  ir::Range range_at(const ShapeSpace::Point& point, std::size_t variable) const;

  const onnx::Model& model_;
  const ShapeSpace& space_;
  Kind kind_;
  std::set<std::size_t> state_;
};

struct ValidShape {
  ShapeSpace::Point point;
  double most_points = 0;  ///< How many points can be checked against such guards in about a second.
  bool has_cuts = false;
};

/// Finds shapes that the model takes, and learns from them how it ties the variables. Afterwards each variable of
/// `space` has a range of its own or is tied. Throws if there is no such shape, or if a variable is left open.
ValidShape learn_ties(const onnx::Model& model, ShapeSpace& space, const std::set<std::size_t>& state = {});

}  // namespace reprise::runtime
