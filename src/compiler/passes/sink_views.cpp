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

bool repeats(const ir::Node& view) {
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] != 1 && view.strides[axis] == 0) return true;
  }
  return false;
}

/// The order in which a view's axes are stored, if it reads a computed value and has them in another order.
std::optional<ir::Axes> other_order(const ir::Program& program, Value value) {
  const ir::Node& view = program[value];
  if (view.op != Op::view || repeats(view) || !is_computed(program[under_views(program, value)]) ||
      std::ranges::any_of(view.strides, [](const Size& stride) { return stride.least() < 0; })) {
    return std::nullopt;
  }
  const ir::Axes order = ir::storage_order(view);
  ir::Axes longer = order;
  std::erase_if(longer, [&](std::int64_t axis) { return view.shape[axis] == 1; });
  return std::ranges::is_sorted(longer) ? std::nullopt : std::optional{order};
}

ir::Axes undoing(const ir::Axes& order) {
  ir::Axes back(order.size());
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  return back;
}

/// A map's only operand that is not static, if it slices or repeats a computed value. Sinking the views above a slice
/// keeps the result in the layout of its source, and sinking those above a repeat computes each element once.
std::optional<Reordering> lone_view(Rewriter& rewriter, const PerValue<bool>& is_static, const ir::Node& map) {
  const ir::Program& program = rewriter.program();
  const auto varies = [&](Value operand) { return !is_static[operand]; };
  const auto lone = std::ranges::find_if(map.operands, varies);
  if (lone == map.operands.end()) return std::nullopt;
  const Reordering found = reordering_of(program, rewriter(*lone));
  const ir::Node& view = program[found.source];
  if (view.op != Op::view || !is_computed(program[under_views(program, found.source)])) return std::nullopt;
  const auto is_alike = [&](Value operand) {
    if (operand == *lone) return true;
    if (repeats(view)) return program[under_views(program, operand)].size == 1;
    const ir::Node& other = program[rewriter(operand)];
    return !varies(operand) || (other.op == Op::view && other.strides == program[rewriter(*lone)].strides);
  };
  return std::ranges::all_of(map.operands, is_alike) ? std::optional{found} : std::nullopt;
}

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
  std::optional<ir::Axes> order;
  if (const auto lone = lead.source.id < 0 ? lone_view(rewriter, is_static, map) : std::nullopt) {
    lead = *lone;
    order = other_order(builder.program(), lead.source);
  }
  if (lead.views.empty() && !order) return std::nullopt;
  std::vector<Value> operands = rewriter.operands(old);
  for (const Value view : lead.views) {
    if (!ir::is_dense(builder[view])) {
      const ir::Node inverse = ir::inverse(builder[view]);
      for (Value& operand : operands) operand = builder.view(operand, inverse.shape, inverse.strides);
    }
    const Value source = builder[view].operands[0];
    for (Value& operand : operands) operand = builder.reshape(operand, builder.shape(source));
  }
  for (Value& operand : operands) operand = order ? builder.transpose(operand, *order) : operand;
  Value result = builder.rebuild(map, operands);
  if (order) result = builder.transpose(result, undoing(*order));
  for (auto view = lead.views.rbegin(); view != lead.views.rend(); ++view)
    result = builder.rebuild(builder[*view], {result});
  return result;
}

/// Joins neighbouring parts that continue each other in one value, as the results of a Split do.
std::vector<Value> join_slices(ir::Builder& builder, const std::vector<Value>& parts, std::int64_t axis) {
  std::vector<Value> joined{parts[0]};
  for (const Value part : std::span{parts}.subspan(1)) {
    const ir::Node& last = builder[joined.back()];
    const ir::Node& next = builder[part];
    if (last.op != Op::view || next.op != Op::view || next.operands != last.operands || next.strides != last.strides ||
        last.strides[axis] == 0 || next.offset != last.offset + last.shape[axis] * last.strides[axis]) {
      joined.push_back(part);
      continue;
    }
    Sizes shape = last.shape;
    shape[axis] += next.shape[axis];
    joined.back() = builder.view(last.operands[0], shape, last.strides, last.offset);
  }
  return joined;
}

/// The concat takes the layout of its first part that repeats nothing.
std::optional<Value> sink_below_concat(ir::Builder& builder, const ir::Node& concat, std::vector<Value> parts) {
  parts = join_slices(builder, parts, concat.axis);
  const auto lead =
      std::ranges::find_if(parts, [&](Value part) { return builder[part].op != Op::view || !repeats(builder[part]); });
  const std::optional<ir::Axes> order = lead == parts.end() ? std::nullopt : other_order(builder.program(), *lead);
  if (!order)
    return parts.size() < concat.operands.size() ? std::optional{builder.concat(parts, concat.axis)} : std::nullopt;
  const ir::Axes back = undoing(*order);
  for (Value& part : parts) part = builder.transpose(part, *order);
  return builder.transpose(builder.concat(parts, back[concat.axis]), back);
}

/// A gather by a list, such as a reflection pad, keeps the layout of its data.
std::optional<Value> sink_below_gather(ir::Builder& builder, const ir::Node& gather,
                                       const std::vector<Value>& operands) {
  const std::optional<ir::Axes> order = other_order(builder.program(), operands[0]);
  if (!order || builder.rank(operands[1]) != 1) return std::nullopt;
  const ir::Axes back = undoing(*order);
  return builder.transpose(builder.gather(builder.transpose(operands[0], *order), operands[1], back[gather.axis]),
                           back);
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
    if (node.op == Op::gather && !is_static[node.operands[0]] && is_static[node.operands[1]])
      return sink_below_gather(rewriter.builder(), node, rewriter.operands(value));
    if (node.op != Op::concat) return std::nullopt;
    const std::vector<Value> parts = rewriter.operands(value);
    const std::optional<Value> view = concat_as_view(rewriter.builder(), node, parts);
    return view || is_static[node.operands[0]] ? view : sink_below_concat(rewriter.builder(), node, parts);
  });
}

}  // namespace reprise::compiler
