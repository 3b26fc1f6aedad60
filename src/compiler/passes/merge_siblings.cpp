#include <algorithm>
#include <map>
#include <set>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"
#include "compiler/passes/weights.hpp"
#include "compiler/schedule/gemv_tiling.hpp"
#include "core/element_type.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

constexpr std::size_t kMostOutputs = 8;
// With this many results, losing a GEMM's epilogue costs more than the launch that merging saves.
constexpr std::int64_t kManyResults = 1 << 17;

class Merger {
 public:
  Merger(const ir::Program& program, const Target& target) : program_{program}, target_{target}, uses_{program} {}

  std::optional<Value> rewrite(Rewriter& rewriter, Value value) {
    if (program_[value].op == Op::concat)
      return concat_as_view(rewriter.builder(), program_[value], rewriter.operands(value));
    if (has_weights(program_, value) && tried_.insert(program_[value].operands[0]).second)
      merge(rewriter, program_[value].operands[0]);
    const auto found = merged_.find(value);
    return found == merged_.end() ? std::nullopt : std::optional{found->second};
  }

 private:
  bool leads_only_to_output(Value value) const {
    while (uses_.count(value) == 1 && !uses_.is_output(value)) {
      value = uses_.users(value)[0];
      if (program_[value].op != Op::map && program_[value].op != Op::view) return false;
    }
    return uses_.count(value) == 1;
  }

  /// A constant that is the same in every row, as a bias is.
  bool is_per_column(Value value) const {
    const ir::Node& node = program_[value];
    return ir::reads_constant(program_, value) && (node.shape[1] == 1 || (node.op == Op::view && node.strides[1] == 0));
  }

  /// The siblings' users, if each has exactly one, and all apply the same map with per-column constants.
  std::vector<Value> common_step(const std::vector<Value>& siblings) const {
    std::vector<Value> steps;
    for (const Value sibling : siblings) {
      if (uses_.count(sibling) != 1 || uses_.is_output(sibling)) return {};
      steps.push_back(uses_.users(sibling)[0]);
      const ir::Node& step = program_[steps.back()];
      const ir::Node& first = program_[steps.front()];
      if (step.op != Op::map || step.function != first.function || step.type != first.type) return {};
      for (std::size_t i = 0; i < step.operands.size(); ++i) {
        if (first.operands[i] == siblings[0] ? step.operands[i] != sibling : !is_per_column(step.operands[i]))
          return {};
      }
    }
    return steps;
  }

  /// Whether merging would move a large sibling's epilogue into the kernels that read it.
  bool loses_epilogue(std::vector<Value> siblings) const {
    const bool is_integer = !is_float(program_[siblings[0]].type);
    // A GEMV takes two such matmuls into one kernel, with the gate between them.
    const bool may_be_gated = siblings.size() == 2 && program_[siblings[0]].shape == program_[siblings[1]].shape &&
                              suits_mma_gemv(program_, program_[siblings[0]], target_);
    for (std::vector<Value> steps; !(steps = common_step(siblings)).empty();) siblings = steps;
    return std::ranges::any_of(siblings, [&](Value sibling) {
      const auto is_map = [&](Value user) { return program_[user].op == Op::map; };
      const ir::Node& node = program_[sibling];
      // Codes are best restored by their readers, and the sums of an int8 matmul never.
      if (bytes_of(node.type) == 1) return false;
      return (is_integer || may_be_gated || node.size.most() >= kManyResults) &&
             std::ranges::any_of(uses_.users(sibling), is_map);
    });
  }

  Value join_operands(Rewriter& rewriter, const std::vector<Value>& nodes, std::size_t i, bool first_row_only) const {
    std::vector<Value> parts;
    for (const Value node : nodes) {
      const Value part = rewriter(program_[node].operands[i]);
      parts.push_back(first_row_only ? rewriter.builder().slice(part, 1, 0, 1) : part);
    }
    return rewriter.builder().concat(parts, first_row_only ? 2 : 1);
  }

  void merge(Rewriter& rewriter, Value shared) {
    std::vector<Value> siblings = siblings_of(program_, uses_, shared);
    // Horizontal fusion gives these one launch without merging, and each writes its output directly.
    const auto is_like_output = [&](Value sibling) {
      return program_[sibling].shape == program_[siblings[0]].shape && leads_only_to_output(sibling);
    };
    if (siblings.size() < 2 || (siblings.size() <= kMostOutputs && std::ranges::all_of(siblings, is_like_output)))
      return;
    if (loses_epilogue(siblings)) return;
    ir::Builder& builder = rewriter.builder();
    rewriter.stand_for(siblings);
    Value whole = builder.contract(rewriter(shared), join_operands(rewriter, siblings, 1, false));
    while (true) {
      builder.set_origins({});
      Size column = 0;
      for (const Value sibling : siblings) {
        merged_[sibling] = builder.slice(whole, 2, column, program_[sibling].shape[2]);
        column += program_[sibling].shape[2];
      }
      const std::vector<Value> steps = common_step(siblings);
      if (steps.empty()) return;
      rewriter.stand_for(steps);
      std::vector<Value> operands = program_[steps[0]].operands;
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const bool is_own = operands[i] == siblings[0];
        operands[i] = is_own ? whole : builder.broadcast(join_operands(rewriter, steps, i, true), builder.shape(whole));
      }
      whole = builder.rebuild(program_[steps[0]], operands);
      siblings = steps;
    }
  }

  const ir::Program& program_;
  const Target& target_;
  Uses uses_;
  std::set<Value> tried_;
  std::map<Value, Value> merged_;
};

}  // namespace

void merge_siblings(Rewriter& rewriter, const Target& target) {
  Merger merger{rewriter.program(), target};
  rewriter.apply([&](Value value) { return merger.rewrite(rewriter, value); });
}

}  // namespace reprise::compiler
