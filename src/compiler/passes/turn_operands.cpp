#include "compiler/passes/passes.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

/// `value` with a copy above the first of its views that does not read along its last axis. None if there is no such
/// view, or if the copy would not have whole vectors either.
std::optional<Value> with_copy(ir::Builder& builder, Value value) {
  constexpr std::int64_t kVector = 8;
  const ir::Node& node = builder[value];
  if ((node.op != Op::view && node.op != Op::pad) || node.size == 1) return std::nullopt;
  if (node.op == Op::view) {
    const Size stride = ir::coalesce(node.shape, node.strides).back().stride;
    if (stride == 0 || (stride != 1 && node.shape.back().content() % kVector != 0)) return std::nullopt;
    if (stride != 1) return builder.map(ir::Function::copy, {value});
  }
  std::vector<Value> operands = node.operands;
  const std::optional<Value> copied = with_copy(builder, operands[0]);
  if (!copied) return std::nullopt;
  operands[0] = *copied;
  return builder.rebuild(node, operands);
}

}  // namespace

void turn_operands(Rewriter& rewriter) {
  constexpr double kManyProducts = 1 << 27;
  const ir::Program& program = rewriter.program();
  const PerValue<bool> is_static = static_values(program);
  rewriter.apply([&](Value value) -> std::optional<Value> {
    const ir::Node& node = program[value];
    if (node.op != Op::contract) return std::nullopt;
    const Size& k = program[node.operands[0]].shape[2];
    if (static_cast<double>(node.size.most()) * static_cast<double>(k.most()) < kManyProducts) return std::nullopt;
    std::vector<Value> operands = rewriter.operands(value);
    bool is_turned = false;
    for (std::size_t i = 0; i < 2; ++i) {
      const bool is_data = !is_static[node.operands[i]] && program[under_views(program, operands[i])].op != Op::kept;
      const std::optional<Value> copied = is_data ? with_copy(rewriter.builder(), operands[i]) : std::nullopt;
      operands[i] = copied.value_or(operands[i]);
      is_turned = is_turned || copied;
    }
    return is_turned ? std::optional{rewriter.builder().rebuild(node, operands)} : std::nullopt;
  });
}

}  // namespace reprise::compiler
