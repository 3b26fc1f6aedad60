#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

bool is_computed(const ir::Node& node) { return node.op != Op::input && node.op != Op::view; }

std::optional<Value> sink_below_map(Rewriter& rewriter, const PerValue<bool>& is_static, Value old) {
  ir::Builder& builder = rewriter.builder();
  const ir::Node& map = builder[old];
  // The map takes the layout of the operand computed last, since that operand's kernel is the one that it can fuse
  // into.
  Reordering lead;
  for (const Value operand : map.operands) {
    if (is_static[operand]) continue;
    Reordering candidate = reordering_of(builder.program(), rewriter(operand));
    if (is_computed(builder[candidate.source]) && rewriter.is_later(candidate.source, lead.source))
      lead = std::move(candidate);
  }
  if (lead.views.empty()) return std::nullopt;
  std::vector<Value> operands = rewriter.operands(old);
  for (const Value view : lead.views) {
    if (!ir::is_dense(builder[view])) {
      const ir::Node inverse = ir::inverse(builder[view]);
      for (Value& operand : operands) operand = builder.view(operand, inverse.shape, inverse.strides);
    }
    const Value source = builder[view].operands[0];
    for (Value& operand : operands) operand = builder.reshape(operand, builder.shape(source));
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

std::optional<Value> concat_as_view(ir::Builder& builder, const ir::Node& concat, const std::vector<Value>& parts) {
  const ir::Node& first = builder[parts[0]];
  const Size step = builder[parts[1]].offset - first.offset;
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) {
    const ir::Node& part = builder[parts[i]];
    if (part.op != Op::view || part.operands != first.operands || part.shape != first.shape ||
        part.strides != first.strides || part.offset != first.offset + i * step) {
      return std::nullopt;
    }
  }
  Sizes shape = first.shape;
  Sizes strides = first.strides;
  shape.insert(shape.begin() + concat.axis, std::ssize(parts));
  strides.insert(strides.begin() + concat.axis, step);
  return builder.reshape(builder.view(first.operands[0], shape, strides, first.offset), concat.shape);
}

void sink_views(Rewriter& rewriter) {
  const ir::Program& program = rewriter.program();
  const PerValue<bool> is_static = static_values(program);
  rewriter.apply([&](Value value) -> std::optional<Value> {
    const ir::Node& node = program[value];
    if (node.op == Op::map) return sink_below_map(rewriter, is_static, value);
    if (node.op != Op::concat) return std::nullopt;
    const std::vector<Value> parts = rewriter.operands(value);
    const std::optional<Value> view = concat_as_view(rewriter.builder(), node, parts);
    return view || is_static[node.operands[0]] ? view : sink_below_concat(rewriter.builder(), node, parts);
  });
}

}  // namespace reprise::compiler
