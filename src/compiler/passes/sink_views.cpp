#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

bool is_computed(const ir::Node& node) { return node.op != Op::input && node.op != Op::view && !node.is_constant; }

std::optional<Value> sink_below_map(ir::Builder& builder, const ir::Node& map, std::vector<Value> operands) {
  // The operand made last decides the order: its producer is the one that can take this map into its kernel.
  Reordering lead;
  for (const Value operand : operands) {
    Reordering candidate = reordering_of(builder.program(), operand);
    if (is_computed(builder[candidate.source]) && candidate.source > lead.source) lead = std::move(candidate);
  }
  if (lead.views.empty()) return std::nullopt;
  for (const Value view : lead.views) {
    const ir::Node inverse = ir::inverse(builder[view]);
    const Shape shape = builder.shape(builder[view].operands[0]);
    for (Value& operand : operands)
      operand = builder.reshape(builder.view(operand, inverse.shape, inverse.strides), shape);
  }
  Value result = builder.rebuild(map, operands);
  for (auto view = lead.views.rbegin(); view != lead.views.rend(); ++view)
    result = builder.rebuild(builder[*view], {result});
  return result;
}

std::optional<Value> sink_below_concat(ir::Builder& builder, const ir::Node& concat, std::vector<Value> parts) {
  const ir::Node& first = builder[parts[0]];
  if (!ir::is_permutation(builder.program(), first) || ir::is_dense(first) ||
      !is_computed(builder[first.operands[0]])) {
    return std::nullopt;
  }
  const ir::Axes order = ir::storage_order(first);
  ir::Axes back(order.size());
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  for (Value& part : parts) part = builder.transpose(part, order);
  return builder.transpose(builder.concat(parts, back[concat.axis]), back);
}

}  // namespace

ir::Program sink_views(const ir::Program& program) {
  return Rewriter::apply(program, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& node = program[value];
    if (node.op == Op::map) return sink_below_map(rewriter.builder(), node, rewriter.operands(value));
    if (node.op == Op::concat) return sink_below_concat(rewriter.builder(), node, rewriter.operands(value));
    return std::nullopt;
  });
}

}  // namespace reprise::compiler
