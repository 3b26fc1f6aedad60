#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/analysis.hpp"
#include "compiler/index.hpp"
#include "ir/evaluator.hpp"

/// Interval analysis of an attention's logits, by diagonal. The diagonal of a logit is its key minus its query.
namespace reprise::compiler {

/// Both ends are included.
struct Diagonals {
  Size low;
  Size high;
};

/// What a set of elements lies within. Scores and other data count as lying within plus and minus kModerate, so the
/// bounds are certain only for a boolean, or if the value `is_known`.
struct Bounds {
  static constexpr double kModerate = 8192;

  double low = -kModerate;
  double high = kModerate;
  bool is_known = false;  ///< Every element equals `low`.
};

/// Scans each constant of a program once, however many attentions read it.
class MaskConstants {
 public:
  struct Summary {
    Bounds whole;
    std::vector<Bounds> diagonals;  ///< Of the last two axes, from the lower left corner on. Empty for a vector.
    std::optional<std::pair<std::int64_t, std::int64_t>> first_and_step;  ///< Set for evenly spaced integers.
  };

  explicit MaskConstants(const ir::Program& program);

  /// Null unless `value` is a constant that is best understood from its elements.
  const Summary* summary_of(ir::Value value);

 private:
  const ir::Program& program_;
  ir::Evaluator evaluator_{program_};
  PerValue<std::int64_t> footprint_{program_};
  std::map<ir::Value, Summary> summaries_;
};

/// Bounds the values that the logits of one attention are made of, on some of the diagonals.
class MaskAnalysis {
 public:
  /// A logit that is at most this hides its key. rp::kLowestVisibleLogit is far enough above it for a weight of zero.
  static constexpr double kHidden = -9999;

  MaskAnalysis(const ir::Program& program, MaskConstants& constants, ir::Value logits);

  IndexAlgebra& algebra() { return algebra_; }
  /// Of any logit.
  const Index& position() const { return position_; }
  Diagonals all() const { return {1 - shape_[1], shape_[2] - 1}; }

  /// Of the elements of `value` at `index`, for the logits on `diagonals`.
  Bounds bounds(ir::Value value, const Index& index, const Diagonals& diagonals);
  /// The diagonals after which some mask changes, among the values bounded so far.
  const Sizes& cuts() const { return cuts_; }

 private:
  Bounds compute(ir::Value value, const Index& index, const Diagonals& diagonals);
  Bounds of_constant(const ir::Node& node, const MaskConstants::Summary& summary, const Index& index,
                     const Diagonals& diagonals);
  std::optional<Bounds> of_comparison(const ir::Node& node, const Index& index, const Diagonals& diagonals);
  Bounds is_at_most_zero(const Index& difference, const Diagonals& diagonals);
  std::optional<Index> as_position(ir::Value value, const Index& index, int depth = 0);
  int direction_of(const Index& index) const;
  void note_cut(const Size& diagonal);

  const ir::Program& program_;
  MaskConstants& constants_;
  Sizes shape_;
  IndexAlgebra algebra_;
  Index query_ = algebra_.variable(shape_[1]);
  Index key_ = algebra_.variable(shape_[2]);
  Index position_ = (algebra_.variable(shape_[0]) * shape_[1] + query_) * shape_[2] + key_;
  std::map<std::tuple<ir::Value, Index, Index, Index>, Bounds> known_;
  Sizes cuts_;
  int depth_ = 0;
};

}  // namespace reprise::compiler
