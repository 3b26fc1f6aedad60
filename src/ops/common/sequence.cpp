#include "ops/common/sequence.hpp"

#include <algorithm>

#include "ops/common/scan.hpp"

namespace reprise::ops {
namespace {

bool is_ragged_along(const Stack& stack, std::int64_t axis) { return (stack.ragged_axes >> axis & 1) != 0; }

/// Drops the padding of the tensor `item`, whose own extents are `shape`.
Expr without_padding(const Call& call, const Stack& stack, Expr item, Expr shape) {
  Results wanted;
  for (const std::int64_t axis : item.axes_from(0)) {
    if (is_ragged_along(stack, axis)) wanted.push_back(shape.slice(0, axis, 1));
  }
  const Dims extents = call.known_dims(concat(wanted, 0));
  auto next = extents.begin();
  for (const std::int64_t axis : item.axes_from(0)) {
    if (is_ragged_along(stack, axis)) item = item.slice(axis, 0, *next++);
  }
  return item;
}

/// Joins the tensors of a ragged stack along `axis`, or without one stacks them. They must agree along the other axes.
Expr join_ragged(const Call& call, const Stack& stack, std::optional<std::int64_t> axis) {
  const Expr shapes = stack.shapes.value();
  const Expr columns = shapes.transpose({1, 0});
  Results wanted;
  for (const std::int64_t each : stack.items.at(0, 0).axes_from(0)) {
    if (!is_ragged_along(stack, each)) continue;
    const Expr column = columns.slice(0, each, 1);
    wanted.push_back(column.fold(each == axis ? Function::add : Function::min));
    if (each != axis) wanted.push_back(column.fold(Function::max));
  }
  const Dims known = call.known_dims(concat(wanted, 0));
  auto next = known.begin();
  Expr items = stack.items;
  std::optional<Dim> total;
  for (std::int64_t each = 0; each + 1 < items.rank(); ++each) {
    if (!is_ragged_along(stack, each)) continue;
    const Dim& extent = *next++;
    if (each == axis) {
      total = extent;
      continue;
    }
    if (extent != *next++) invalid("the tensors differ along axis {}", each);
    items = items.slice(each + 1, 0, extent);
  }
  if (!axis) return items;
  const Dim room = items.extent(*axis + 1);
  items = items.move_axis(0, *axis).merge(*axis, *axis + 2);
  if (!total) return items;
  if (*total == 0) return items.slice(*axis, 0, 0);
  const Expr lengths = columns.at(0, *axis);
  const Expr ends = scan(Function::add, lengths.unsqueeze(0).unsqueeze(2)).merge(0, 3);
  const Expr places = call.iota(*total);
  const Expr owners = count_below(ends.unsqueeze(0), places.unsqueeze(0) + 1).at(0, 0).cast(ElementType::int64);
  return items.gather(*axis, owners * room + places - (ends - lengths).gather(0, owners));
}

}  // namespace

Dim length_of(const Sequence& sequence) {
  Dim length = 0;
  for (const Stack& each : sequence) length += each.items.extent(0);
  return length;
}

void append_all(Sequence& sequence, Expr items) {
  if (items.extent(0) == 0) return;
  if (!sequence.empty() && sequence[0].items.type() != items.type())
    invalid("a sequence of {} cannot hold {}", name_of(sequence[0].items.type()), name_of(items.type()));
  sequence.push_back({items});
}

void append_range(Sequence& sequence, const Sequence& other, const Dim& first, const Dim& end) {
  Dim start = 0;
  for (const Stack& each : other) {
    const Dim count = each.items.extent(0);
    const Dim from = std::max(first - start, Dim{0});
    const Dim to = std::min(end - start, count);
    start += count;
    if (to <= from) continue;
    Stack& part = sequence.emplace_back(each);
    part.items = part.items.slice(0, from, to - from);
    if (part.shapes) part.shapes = part.shapes->slice(0, from, to - from);
  }
}

Expr item_at(const Call& call, const Sequence& sequence, const Dim& position) {
  Dim rest = position;
  auto stack = sequence.begin();
  for (; std::next(stack) != sequence.end() && rest >= stack->items.extent(0); ++stack) rest -= stack->items.extent(0);
  const Expr item = stack->items.at(0, rest);
  return stack->shapes ? without_padding(call, *stack, item, stack->shapes->at(0, rest)) : item;
}

Expr item_at(const Call& call, const Stack& stack, Expr position) {
  const Expr item = stack.items.gather(0, position);
  return stack.shapes ? without_padding(call, stack, item, stack.shapes->gather(0, position)) : item;
}

bool is_uniform(const Sequence& sequence) {
  if (sequence.empty()) return false;
  const Dims shape = sequence[0].items.extents(1);
  return std::ranges::all_of(sequence, [&](const Stack& each) {
    return !each.shapes &&
           std::ranges::equal(each.items.extents(1), shape, [](const Dim& a, const Dim& b) { return is_same(a, b); });
  });
}

Stack as_one_stack(const Call& call, const Sequence& sequence) {
  if (sequence.size() == 1) return sequence[0];
  Dims room = sequence[0].items.extents(1);
  std::uint64_t ragged_axes = 0;
  for (const Stack& each : sequence) {
    const Dims shape = each.items.extents(1);
    if (shape.size() != room.size())
      unsupported("a sequence of tensors of different ranks, in a loop that is not unrolled,");
    require_within(static_cast<double>(shape.size()), std::numeric_limits<std::int32_t>::digits, "axes in a sequence");
    ragged_axes |= each.ragged_axes;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!is_same(shape[axis], room[axis])) ragged_axes |= std::uint64_t{1} << axis;
      room[axis] = max(room[axis], shape[axis]);
    }
  }
  Results items;
  Results shapes;
  for (const Stack& each : sequence) {
    const Dims shape = each.items.extents(1);
    Dims after{0};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) after.push_back(room[axis] - shape[axis]);
    items.push_back(each.items.pad(Dims(after.size()), after, 0));
    if (ragged_axes == 0) continue;
    shapes.push_back(each.shapes ? *each.shapes
                                 : call.dim_table(shape).broadcast({each.items.extent(0), shape.size()}));
  }
  return {concat(items, 0), ragged_axes, ragged_axes != 0 ? std::optional{concat(shapes, 0)} : std::nullopt};
}

Expr join_items(const Call& call, const Sequence& sequence, std::int64_t axis, bool is_new_axis) {
  if (sequence.empty()) invalid("the sequence is empty");
  axis = checked_axis(axis, sequence[0].items.rank() - (is_new_axis ? 0 : 1));
  Results parts;
  for (const Stack& each : sequence) {
    if (each.items.rank() != sequence[0].items.rank()) invalid("the tensors differ in rank");
    if (is_new_axis) {
      parts.push_back((each.shapes ? join_ragged(call, each, std::nullopt) : each.items).move_axis(0, axis));
    } else {
      parts.push_back(each.shapes ? join_ragged(call, each, axis)
                                  : each.items.move_axis(0, axis).merge(axis, axis + 2));
    }
  }
  // As in Concat, an empty tensor may have any extents.
  const auto is_empty = [](Expr part) { return part.size() == 0; };
  if (!is_new_axis && !std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  return concat(parts, axis);
}

}  // namespace reprise::ops
