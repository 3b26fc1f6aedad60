// Operators that sort.
#include <algorithm>
#include <limits>

#include "ir/library/regions.hpp"
#include "ops/common/indexing.hpp"
#include "ops/common/scan.hpp"
#include "ops/common/sort.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Results top_k(const Call& call) {
  const std::int64_t axis = call[0].axis(call.integer("axis", -1));
  const Dim k = call.has(1) ? call.known_dim(call[1]) : call.integer("k");
  if (k < 0 || k > call[0].extent(axis)) invalid("cannot take {} of {} elements", k, call[0].extent(axis));
  const Expr x = call[0].move_axis(axis, -1);
  const Expr rows = x.merge(0, x.rank() - 1);
  const Expr positions = sort(rows.unsqueeze(2), k, call.flag("largest", true)).positions;
  const Expr values = positions.size() == 0 ? rows.slice(1, 0, k) : gather_elements(rows, positions, 1);
  const auto restore = [&](Expr y) { return y.split(0, x.extents(0, x.rank() - 1)).move_axis(-1, axis); };
  return {restore(values), restore(positions)};
}

/// The argsort of a list of positions below `extent`. For a permutation, that is its inverse.
Expr order_of(Expr positions, const Dim& extent) {
  return sort(positions.cast(counter_type(extent)).reshape({1, positions.size(), 1}), positions.size())
      .positions.merge(0, 2);
}

Results unique(const Call& call) {
  const Expr x = call.has("axis") ? call[0] : call[0].merge(0, call[0].rank());
  const std::int64_t axis = x.axis(call.integer("axis", 0));
  const Dim length = x.extent(axis);
  if (length == 0) return {x, call.iota(0), call.iota(0), call.iota(0)};
  // Empty slices are all equal.
  const Expr keys = x.size() == 0 ? call.full(x.type(), {length, 1}, 0) : x.move_axis(axis, 0).merge(1, x.rank());
  const Sorted sorted = sort(keys.unsqueeze(0), length);
  const Expr order = sorted.positions.merge(0, 2);
  const Expr ordinals = sorted.ordinals.merge(0, 2);
  const Expr differs = ~equal(ordinals.slice(0, 1, length - 1), ordinals.slice(0, 0, length - 1));
  const Expr is_first = differs.fold(Function::max).pad_axis(0, 1, 0, 1);
  const Expr starts = true_positions(call, is_first);
  Expr firsts = order.gather(0, starts);
  Expr inverse = running_count(is_first).gather(0, order_of(order, length)).cast(ElementType::int64) - 1;
  Expr counts = starts.pad_axis(0, -1, 1, length) - starts;
  if (!call.flag("sorted", true)) {
    const Expr by_appearance = order_of(firsts, length);
    firsts = firsts.gather(0, by_appearance);
    inverse = order_of(by_appearance, length).gather(0, inverse);
    counts = counts.gather(0, by_appearance);
  }
  return {x.gather(axis, firsts), firsts, inverse, counts};
}

/// Boxes [..., 4] as their two low and their two high coordinates.
Expr corners_of(Expr boxes, bool is_centred) {
  const Expr a = boxes.slice(-1, 0, 2);
  const Expr b = boxes.slice(-1, 2, 2);
  return is_centred ? concat({a - b * 0.5, a + b * 0.5}, -1) : concat({min(a, b), max(a, b)}, -1);
}

Expr non_max_suppression(const Call& call) {
  const Expr boxes = call.ranked(0, 3).cast(ElementType::float32);
  const Expr scores = call.ranked(1, 3).cast(ElementType::float32);
  const Dim classes = scores.extent(1);
  const Dim length = scores.extent(2);
  if (boxes.shape() != Dims{scores.extent(0), length, 4}) {
    invalid("the boxes {} do not fit the scores {}", to_string(boxes.shape()), to_string(scores.shape()));
  }
  require_within(length, std::numeric_limits<std::int32_t>::max(), "boxes");
  const auto number = [&](std::size_t input, ElementType type) {
    return call.has(input) ? call[input].reshape({}).cast(type) : call.full(type, {}, 0);
  };
  const Expr most = number(2, ElementType::int64);
  const Expr overlap = number(3, ElementType::float32);
  const Dim room =
      most.is_constant() ? min(length, std::clamp<std::int64_t>(call.known_integer(most), 0, length.most())) : length;
  if (scores.size() == 0 || room <= 0) return call.full(ElementType::int64, {0, 3}, 0);

  const Expr rows = scores.merge(0, 2);
  // A NaN score never passes the threshold, so it must not sort ahead of the scores that do.
  const Expr keys = call.has(4) ? select(rows.apply(Function::is_nan), -kInfinity, rows) : rows;
  const Expr order = sort(keys.unsqueeze(2), length, true).positions;
  const Expr takes_part = call.has(4) ? gather_elements(keys, order, 1) > number(4, ElementType::float32)
                                      : call.full(ElementType::boolean, rows.shape(), 1);
  const Expr corners = corners_of(boxes.merge(0, 2).gather(0, order.positions(0) / classes * length + order),
                                  call.flag("center_point_box"));
  ir::Builder& builder = boxes.builder();
  const Expr kept{builder, builder.library_op(ir::kSuppress, ElementType::int32, sizes_of(Dims{rows.extent(0), room}),
                                              {corners.value(), takes_part.value(), overlap.value(), most.value()})};
  const Expr places = true_positions(call, kept.merge(0, 2) >= 0);
  const Expr row = places / room;
  const Expr box = order.merge(0, 2).gather(0, row * length + kept.merge(0, 2).gather(0, places).cast(row.type()));
  return stack({row / classes, row % classes, box}, 1);
}

}  // namespace

Family ordering_operators() {
  static constexpr Operator kOperators[] = {
      {"NonMaxSuppression", 10, "f32", 5, non_max_suppression},
      {"TopK", 1, kNumbers, 2, top_k},
      {"Unique", 11, kAll, 1, unique},
  };
  return kOperators;
}

}  // namespace reprise::ops
