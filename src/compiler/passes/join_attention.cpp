#include <algorithm>
#include <map>

#include "compiler/index.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/target/mma.hpp"
#include "core/element_type.hpp"
#include "ir/evaluator.hpp"
#include "ir/host_math.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

// Wider heads would not fit the kernel's registers and shared memory.
constexpr std::int64_t kMaxHeadSize = 256;
constexpr int kMaxLogitDepth = 24;

/// A head's width is a template parameter of the kernel, so it must be fixed.
bool is_head_size(const Size& width) { return width.is_fixed() && width.fixed() <= kMaxHeadSize; }

/// Keys without the constant factor that exporters put on them.
struct UnscaledKeys {
  Value keys;
  Value scale;
};

/// A block loads its queries once, but the keys pass through every block. So the factor is better put on the queries,
/// unless it would take them far toward either end of their type's range.
std::optional<UnscaledKeys> unscale(Rewriter& rewriter, Value keys) {
  constexpr float kSmallestScale = 1.0F / 16;
  const ir::Program& program = rewriter.program();
  const ir::Node& node = program[keys];
  if (node.op == Op::view) {
    std::optional<UnscaledKeys> inner = unscale(rewriter, node.operands[0]);
    if (inner) inner->keys = rewriter.builder().rebuild(node, {inner->keys});
    return inner;
  }
  if (node.op != Op::map || node.function != Function::mul || node.is_constant) return std::nullopt;
  for (const std::size_t i : {0, 1}) {
    const Value scale = under_views(program, node.operands[i]);
    if (!program[scale].is_constant || program[scale].size != 1) continue;
    const float value = ir::host::cast(ir::Evaluator{program}.evaluate(scale), ElementType::float32).values<float>()[0];
    if (value >= kSmallestScale && value <= 1)
      return UnscaledKeys{rewriter(node.operands[1 - i]), rewriter.builder().reshape(rewriter(scale), {})};
  }
  return std::nullopt;
}

/// Looks for softmax(maps(contract)) in the first operand of one contraction.
class Matcher {
 public:
  Matcher(const ir::Program& program, Value second)
      : program_{program}, second_{second}, weights_{program[program[second].operands[0]]}, passed_{second} {}

  std::optional<Value> rewrite(Rewriter& rewriter) {
    Value weights = peel(program_[second_].operands[0]);
    const bool zero_empty_rows = replaces_nan_by_zero(weights);
    if (zero_empty_rows) weights = operand(weights, 2);
    if (!is(weights, Function::div)) return std::nullopt;
    const Value powers = operand(weights, 0);
    if (!is(powers, Function::exp) || !is_row_reduction(program_[weights].operands[1], Function::add, powers)) {
      return std::nullopt;
    }
    const Value shifted = operand(powers, 0);
    if (!is(shifted, Function::sub)) return std::nullopt;
    const Value logits = operand(shifted, 0);
    if (!is_row_reduction(program_[shifted].operands[1], Function::max, logits)) return std::nullopt;

    const std::optional<Value> mapped = rebuild_on_scores(rewriter, logits, 0);
    if (!mapped) return std::nullopt;
    std::vector<Value> first = rewriter.operands(*first_);
    const Value keys = program_[*first_].operands[1];
    rewriter.stand_for({under_views(program_, keys)});
    if (const std::optional<UnscaledKeys> unscaled = unscale(rewriter, keys))
      first = {rewriter.builder().map(Function::mul, {first[0], unscaled->scale}), unscaled->keys};
    const Value shaped = rewriter.builder().reshape(*mapped, weights_.shape);
    rewriter.stand_for(passed_);
    const ir::Node& result = program_[second_];
    return rewriter.builder().rebuild(
        {.op = Op::attention, .type = result.type, .shape = result.shape, .zero_empty_rows = zero_empty_rows},
        {first[0], first[1], rewriter(result.operands[1]), shaped});
  }

 private:
  bool is(Value value, Function function) const {
    return program_[value].op == Op::map && program_[value].function == function;
  }

  /// Skips reshapes, and casts between float types.
  Value peel(Value value) {
    for (;; value = program_[value].operands[0]) {
      passed_.push_back(value);
      const ir::Node& node = program_[value];
      const bool is_float_cast =
          is(value, Function::cast) && is_float(node.type) && is_float(program_[node.operands[0]].type);
      if (!is_float_cast && !ir::is_reshape(program_, node)) return value;
    }
  }

  Value operand(Value value, std::size_t i) { return peel(program_[value].operands[i]); }

  bool replaces_nan_by_zero(Value value) {
    if (!is(value, Function::select)) return false;
    const Value test = operand(value, 0);
    const ir::Node& fill = program_[under_views(program_, program_[value].operands[1])];
    return is(test, Function::is_nan) && operand(test, 0) == operand(value, 2) && fill.op == Op::constant &&
           fill.size == 1 && std::ranges::all_of(fill.data->bytes(), [](std::byte b) { return b == std::byte{0}; });
  }

  /// Whether each element of `value` is the reduction of its own row of `source`.
  bool is_row_reduction(Value value, Function function, Value source) {
    const Size& keys = weights_.shape[2];
    IndexAlgebra algebra;
    const Index row = algebra.variable(weights_.shape[0] * weights_.shape[1]);
    Index index = row * keys + algebra.variable(keys);
    for (value = peel(value); program_[value].op == Op::view; value = operand(value, 0)) {
      index = algebra.through(program_[value], index);
    }
    const ir::Node& node = program_[value];
    return node.op == Op::reduce && node.function == function && index == row &&
           program_[node.operands[0]].shape.back() == keys && operand(value, 0) == source;
  }

  /// `value` as a function of the scores, or nothing if no map leads from it to a contraction that fits.
  std::optional<Value> rebuild_on_scores(Rewriter& rewriter, Value value, int depth) {
    if (const auto known = rebuilt_.find(value); known != rebuilt_.end()) return known->second;
    const ir::Node& node = program_[value];
    std::optional<Value> result;
    if (node.op == Op::contract && !first_ && node.shape == weights_.shape && node.type == weights_.type &&
        is_head_size(program_[node.operands[0]].shape[2])) {
      first_ = value;
      rewriter.stand_for({value});
      result = rewriter.builder().rebuild(
          {.op = Op::scores, .type = node.type, .shape = node.shape, .index = second_.id}, {});
    } else if (depth < kMaxLogitDepth && (node.op == Op::map || ir::is_reshape(program_, node))) {
      std::vector<Value> operands = rewriter.operands(value);
      bool found = false;
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const std::optional<Value> replaced = rebuild_on_scores(rewriter, node.operands[i], depth + 1);
        operands[i] = replaced.value_or(operands[i]);
        found = found || replaced;
      }
      rewriter.stand_for({value});
      if (found) result = rewriter.builder().rebuild(node, operands);
    }
    return rebuilt_[value] = result;
  }

  const ir::Program& program_;
  Value second_;
  const ir::Node& weights_;
  std::vector<Value> passed_;
  std::optional<Value> first_;
  std::map<Value, std::optional<Value>> rebuilt_;
};

}  // namespace

void join_attention(Rewriter& rewriter) {
  const ir::Program& program = rewriter.program();
  rewriter.apply([&](Value value) -> std::optional<Value> {
    const ir::Node& node = program[value];
    if (node.op != Op::contract || !has_gemm_kernels(node.type) || !is_head_size(node.shape[2])) return std::nullopt;
    const std::optional<Value> joined = Matcher{program, value}.rewrite(rewriter);
    rewriter.stand_for({value});
    return joined;
  });
}

}  // namespace reprise::compiler
