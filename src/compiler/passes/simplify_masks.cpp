#include <algorithm>
#include <cmath>
#include <ranges>

#include "compiler/attention_band.hpp"
#include "compiler/passes/mask_analysis.hpp"
#include "compiler/passes/passes.hpp"
#include "core/element_type.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

/// Rewrites the logits of one attention.
class MaskSimplifier {
 public:
  MaskSimplifier(Rewriter& rewriter, MaskConstants& constants, const PerValue<bool>& has_scores, Value attention)
      : rewriter_{rewriter},
        has_scores_{has_scores},
        attention_{attention},
        logits_{program_[attention].operands[3]},
        analysis_{program_, constants, logits_} {}

  std::optional<Value> rewrite() {
    find_band();
    const std::optional<Value> logits = rewrite_step(logits_);
    if (!logits && !band_) return std::nullopt;
    std::vector<Value> operands = rewriter_.operands(attention_);
    operands[3] = logits.value_or(operands[3]);
    ir::Node node = program_[attention_];
    node.parameters = band_.parameters();
    return builder_.rebuild(node, operands);
  }

 private:
  /// A value inside a mask, and how the logits reach it.
  struct Part {
    Value value;
    Index index;
    std::vector<Value> views;  ///< The outermost first.
    int depth = 0;
  };

  double highest_logit(const Diagonals& diagonals) {
    return analysis_.bounds(logits_, analysis_.position(), diagonals).high;
  }
  Diagonals below() const { return {analysis_.all().low, band_.low - 1}; }
  Diagonals above() const { return {band_.high + 1, analysis_.all().high}; }

  void find_band() {
    const Diagonals all = analysis_.all();
    highest_logit(all);
    band_ = {all.low, all.high};
    for (const Size& cut : Sizes{analysis_.cuts()}) {
      if (ir::is_at_most(all.high, cut) || is_below(cut, all.low)) continue;
      if (highest_logit({cut + 1, all.high}) <= MaskAnalysis::kHidden) {
        if (!band_.has_high || is_below(cut, band_.high)) band_.high = cut;
        band_.has_high = true;
      } else if (highest_logit({all.low, cut}) <= MaskAnalysis::kHidden) {
        if (!band_.has_low || is_below(band_.low, cut + 1)) band_.low = cut + 1;
        band_.has_low = true;
      }
    }
    // Below and above must not overlap.
    if (band_.has_low && !ir::is_at_most(band_.low, band_.high + 1) && band_.has_high) {
      band_.has_low = false;
      band_.low = all.low;
    }
    band_.is_soft = (band_.has_low && !std::isinf(highest_logit(below()))) ||
                    (band_.has_high && !std::isinf(highest_logit(above())));
  }

  /// For a map or a reshape on the way from the scores to the logits. Nothing if it stays as it is.
  std::optional<Value> rewrite_step(Value step) {
    if (const auto known = steps_.find(step); known != steps_.end()) return known->second;
    const ir::Node& node = program_[step];
    std::vector<Value> operands = rewriter_.operands(step);
    bool has_changed = false;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Value operand = node.operands[i];
      const std::optional<Value> changed =
          has_scores_[operand]
              ? rewrite_step(operand)
              : rewrite_part({operand, analysis_.position()}, node.shape, node.function == Function::add);
      operands[i] = changed.value_or(operands[i]);
      has_changed = has_changed || changed;
    }
    return steps_[step] = has_changed ? std::optional{builder_.rebuild(node, operands)} : std::nullopt;
  }

  /// The result has `shape`, that of the step which reads the mask.
  std::optional<Value> rewrite_part(Part part, const Sizes& shape, bool is_added = false) {
    constexpr int kMaxPartDepth = 12;
    constexpr int kMaxParts = 256;
    for (; program_[part.value].op == Op::view; part.value = program_[part.value].operands[0]) {
      part.views.push_back(part.value);
      part.index = analysis_.algebra().through(program_[part.value], part.index);
    }
    const ir::Node& node = program_[part.value];
    if (node.size == 1 || part.depth == kMaxPartDepth || ++parts_ > kMaxParts) return std::nullopt;
    if (const std::optional<Value> chosen = choose_by_side(part, shape, is_added)) return chosen;
    if (node.op == Op::map) {
      if (const std::optional<Value> changed = rewrite_operands(part, shape)) return changed;
    }
    return part.depth == 0 ? laid_out(part) : std::nullopt;
  }

  std::optional<Value> rewrite_operands(const Part& part, const Sizes& shape) {
    const ir::Node& node = program_[part.value];
    const auto operand = [&](std::size_t i) { return Part{node.operands[i], part.index, part.views, part.depth + 1}; };
    const auto unchanged = [&](std::size_t i) { return laid_out(operand(i)).value_or(widened(operand(i))); };
    if (node.function == Function::select) {
      if (const Bounds test = analysis_.bounds(node.operands[0], part.index, analysis_.all()); test.is_known) {
        const std::size_t taken = test.low != 0 ? 1 : 2;
        const std::optional<Value> changed = rewrite_part(operand(taken), shape);
        return changed ? *changed : unchanged(taken);
      }
    }
    std::vector<std::optional<Value>> changed;
    changed.reserve(node.operands.size());
    for (std::size_t i = 0; i < node.operands.size(); ++i) changed.push_back(rewrite_part(operand(i), shape));
    if (std::ranges::none_of(changed, &std::optional<Value>::has_value)) return std::nullopt;
    std::vector<Value> operands;
    operands.reserve(changed.size());
    for (const std::optional<Value>& each : changed) operands.push_back(each ? *each : unchanged(operands.size()));
    return builder_.rebuild(node, operands);
  }

  /// Replaces a part that has one value in the band, and one on each side of it.
  std::optional<Value> choose_by_side(const Part& part, const Sizes& shape, bool is_added) {
    const auto on = [&](const Diagonals& diagonals) { return analysis_.bounds(part.value, part.index, diagonals); };
    const Bounds inside = on({band_.low, band_.high});
    const Bounds before = band_.has_low ? on(below()) : inside;
    const Bounds after = band_.has_high ? on(above()) : inside;
    if (!inside.is_known || !before.is_known || !after.is_known) return std::nullopt;
    const ElementType type = program_[part.value].type;
    // Kernel compilers remove an addition of -0, but not one of 0.
    Value result = builder_.full(type, shape, is_added && inside.low == 0 ? -0.0 : inside.low);
    const auto replace_if = [&](double side, const Bounds& outside) {
      if (outside.low == inside.low) return;
      const Value placeholder = builder_.rebuild({.op = Op::scores,
                                                  .shape = program_[logits_].shape,
                                                  .axis = AttentionBand::kSideAxis,
                                                  .index = attention_.id},
                                                 {});
      const Value is_there = builder_.map(
          Function::equal, {builder_.reshape(placeholder, shape), builder_.scalar(ElementType::float32, side)});
      result = builder_.map(Function::select, {is_there, builder_.scalar(type, outside.low), result});
    };
    replace_if(-1, before);
    replace_if(1, after);
    return result;
  }

  /// The part as the step that reads the mask sees it.
  Value widened(const Part& part) {
    Value result = rewriter_(part.value);
    for (const Value view : std::views::reverse(part.views)) result = builder_.rebuild(program_[view], {result});
    return result;
  }

  bool looks_up(Value value, int depth) const {
    const ir::Node& node = program_[value];
    if (node.op != Op::map && node.op != Op::view) return node.op == Op::gather;
    return depth > 0 && std::ranges::any_of(node.operands, [&](Value operand) { return looks_up(operand, depth - 1); });
  }

  /// Has the host store a constant bias with its keys consecutive, if kernels would look it up or transpose it.
  std::optional<Value> laid_out(const Part& part) {
    constexpr std::int64_t kLargestBias = 1 << 25;
    constexpr int kLookupDepth = 6;
    const Value source = under_views(program_, part.value);
    const ir::Node& node = program_[source];
    if (!node.is_constant || !is_float(node.type) || node.size == 1 || node.size.fixed() > kLargestBias)
      return std::nullopt;
    const Value wide = widened(part);
    const Sizes shape = builder_.shape(wide);
    Sizes distinct = shape;
    const Sizes strides = builder_[wide].op == Op::view ? builder_[wide].strides : dense_strides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) distinct[axis] = strides[axis] == 0 ? 1 : shape[axis];
    const bool is_transposed = distinct.back() != 1 && strides.back() != 1;
    if (!is_transposed && !looks_up(source, kLookupDepth)) return std::nullopt;
    const Value compact = builder_.view(wide, distinct, dense_strides(shape));
    if (!builder_[compact].is_constant || builder_[compact].size.fixed() > node.size.fixed()) return std::nullopt;
    return builder_.broadcast(builder_.map(Function::copy, {compact}), shape);
  }

  Rewriter& rewriter_;
  ir::Builder& builder_ = rewriter_.builder();
  const ir::Program& program_ = rewriter_.program();
  const PerValue<bool>& has_scores_;
  Value attention_;
  Value logits_;
  MaskAnalysis analysis_;
  AttentionBand band_;
  std::map<Value, std::optional<Value>> steps_;
  int parts_ = 0;
};

}  // namespace

void simplify_masks(Rewriter& rewriter) {
  const ir::Program& program = rewriter.program();
  if (std::ranges::count(program.nodes, Op::attention, &ir::Node::op) == 0) return;
  PerValue<bool> has_scores{program};
  for (const Value value : values_of(program)) {
    const ir::Node& node = program[value];
    has_scores[value] = node.op == Op::scores ||
                        (node.op != Op::attention &&
                         std::ranges::any_of(node.operands, [&](Value operand) { return has_scores[operand]; }));
  }
  MaskConstants constants{program};
  rewriter.apply([&](Value value) -> std::optional<Value> {
    if (program[value].op != Op::attention) return std::nullopt;
    return MaskSimplifier{rewriter, constants, has_scores, value}.rewrite();
  });
}

}  // namespace reprise::compiler
