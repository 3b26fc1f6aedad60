#include <map>

#include "compiler/passes/narrowing.hpp"
#include "compiler/passes/passes.hpp"
#include "ir/extract.hpp"
#include "ir/library/recurrence.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

/// Each narrow value is replaced by its widened form, so the nodes that stay float32 need no change. Narrow readers
/// take the value from under that cast, which is then dead if nothing else reads it.
class FloatNarrower {
 public:
  FloatNarrower(Rewriter& rewriter, Narrowing& narrowing)
      : rewriter_{rewriter}, type_{narrowing.type()}, typings_{choose_widths(program_, narrowing)} {
    for (const Value value : values_of(program_)) {
      if (program_[value].op == Op::attention && typings_[value].width == Width::narrow)
        narrow_scores_of(program_[value]);
    }
  }

  std::optional<Value> rewrite(Value value) {
    const ir::Node& node = program_[value];
    if (node.op == Op::library_op && node.library_op == &ir::kRecurrence && node.type == ElementType::float32) {
      std::vector<Value> operands = rewriter_.operands(value);
      operands[1] = narrowed(node.operands[1]);
      return builder_.rebuild(node, std::move(operands));
    }
    if (typings_[value].width != Width::narrow) return std::nullopt;
    const Value result = typings_[value].is_computed_wide ? builder_.cast(computed_wide(value), type_) : retyped(node);
    return builder_.cast(narrowed_[value] = result, ElementType::float32);
  }

 private:
  void narrow_scores_of(const ir::Node& attention) {
    const auto is_leaf = [&](Value value) { return typings_[value].width != Width::logit; };
    for (const Value value : ir::cone_of(program_, {attention.operands[3]}, is_leaf)) {
      if (program_[value].op == Op::scores) typings_[value].width = Width::narrow;
    }
  }

  /// A cast goes below views, pads, concats and gathers, so that what is stored or packed is narrow.
  Value narrowed(Value value) {
    if (const auto known = narrowed_.find(value); known != narrowed_.end()) return known->second;
    const ir::Node& node = program_[value];
    return narrowed_[value] = moved_operands(node).empty() ? builder_.cast(rewriter_(value), type_) : retyped(node);
  }

  Value retyped(ir::Node node) {
    std::vector<Value> operands = node.operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const bool is_logits = node.op == Op::attention && i == 3;
      operands[i] =
          program_[operands[i]].type == node.type && !is_logits ? narrowed(operands[i]) : rewriter_(operands[i]);
    }
    node.type = type_;
    return builder_.rebuild(node, std::move(operands));
  }

  Value computed_wide(Value value) {
    const ir::Node& node = program_[value];
    if (node.op != Op::reduce) return builder_.rebuild(node, rewriter_.operands(value));
    // A weighted sum reads narrow activations, as a matmul does, and its products are not rounded.
    const ir::Node& terms = program_[node.operands[0]];
    const Value activations = builder_.cast(narrowed(terms.operands[0]), node.type);
    return builder_.rebuild(node, {builder_.map(Function::fused_mul, {activations, rewriter_(terms.operands[1])})});
  }

  Rewriter& rewriter_;
  ir::Builder& builder_ = rewriter_.builder();
  const ir::Program& program_ = rewriter_.program();
  ElementType type_;
  PerValue<Typing> typings_;
  std::map<Value, Value> narrowed_;  ///< By old value.
};

}  // namespace

void narrow_floats(Rewriter& rewriter, const Target& target) {
  if (!target.narrowing) return;
  FloatNarrower narrower{rewriter, *target.narrowing};
  rewriter.apply([&](Value value) { return narrower.rewrite(value); });
}

}  // namespace reprise::compiler
