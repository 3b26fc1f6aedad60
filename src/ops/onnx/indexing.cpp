// Operators that choose elements by position.
#include "ops/common/indexing.hpp"
#include "ops/common/scan.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// The most constant indices that are searched for a pattern that a view can express.
constexpr std::int64_t kMaxPicked = 1 << 16;

Expr gather(const Call& call) {
  const Expr x = call[0];
  const Expr indices = call[1];
  const std::int64_t axis = call.integer("axis", 0);
  if (!indices.is_constant() || is_float(indices.type()) || indices.size() > kMaxPicked) return x.gather(axis, indices);
  return pick(call, x, axis, call.known_integers(indices)).split(axis, indices.shape());
}

Expr gather_nd(const Call& call) {
  const Expr x = call[0];
  const Expr indices = call[1];
  const std::int64_t batch = call.integer("batch_dims", 0);
  if (batch < 0 || batch >= indices.rank() || x.extents(0, batch) != indices.extents(0, batch)) {
    invalid("shapes {} and {} do not share {} batch axes", to_string(x.shape()), to_string(indices.shape()), batch);
  }
  const Dims extents = x.extents(batch, batch + indices.extent(-1).pin());
  Expr rows = tuple_positions(indices, extents);
  if (batch > 0) {
    const Expr first = call.iota(element_count(x.extents(0, batch))) * element_count(extents);
    rows = rows + first.reshape(x.extents(0, batch)).unsqueeze(-1, rows.rank() - batch);
  }
  return x.merge(0, batch + std::ssize(extents)).gather(0, rows);
}

Expr compress(const Call& call) {
  const Expr x = call.has("axis") ? call[0] : call[0].merge(0, call[0].rank());
  const std::int64_t axis = call.integer("axis", 0);
  const Expr flags = call.ranked(1, 1).slice(0, 0, min(call[1].size(), x.extent(axis))).cast(ElementType::boolean);
  const Expr kept = true_positions(call, flags);
  return kept.is_constant() && kept.size() <= kMaxPicked ? pick(call, x, axis, call.known_integers(kept))
                                                         : x.gather(axis, kept);
}

Expr non_zero(const Call& call) {
  const Expr x = call[0];
  const Expr positions = true_positions(call, x.reshape({x.size()}).cast(ElementType::boolean));
  if (x.rank() == 0 || positions.size() == 0) return call.full(ElementType::int64, {x.rank(), positions.size()}, 0);
  if (x.rank() == 1) return positions.unsqueeze(0);
  // Division is far slower in 64 bits.
  const auto list = [&](const Dims& values) {
    return call.dim_table(values).cast(counter_type(x.size())).unsqueeze(1);
  };
  return (positions.cast(counter_type(x.size())) / list(dense_strides(x.shape())) % list(x.shape()))
      .cast(ElementType::int64);
}

Expr one_hot(const Call& call) {
  const Dim depth = call.known_dim(call[1].cast(ElementType::int64));
  if (depth < 0) invalid("the depth {} is negative", depth);
  const std::int64_t axis = checked_axis(call.integer("axis", -1), call[0].rank() + 1);
  const Expr indices = call[0].cast(ElementType::int64).unsqueeze(axis);
  const Expr classes = call.iota(depth).unsqueeze(-1, call[0].rank() - axis);
  const Expr values = call[2].reshape({2});
  return select(equal(select(indices < 0, indices + depth, indices), classes), values.at(0, 1), values.at(0, 0));
}

Expr triangle(const Call& call) {
  const Expr x = call[0];
  const Expr diagonal = x.positions(-1) - x.positions(-2);
  const Expr k = call.has(1) ? call[1].reshape({}) : diagonal.scalar(0);
  return select(call.flag("upper", true) ? diagonal >= k : diagonal <= k, x, 0);
}

Expr reverse_sequence(const Call& call) {
  const Expr x = call[0];
  const std::int64_t time = x.axis(call.integer("time_axis", 0));
  const std::int64_t batch = x.axis(call.integer("batch_axis", 1));
  if (time == batch) invalid("the time axis is also the batch axis");
  if (x.size() == 0) return x;
  const Expr given = call[1].reshape({x.extent(batch)}).cast(ElementType::int64);
  const Dim too_long = x.extent(time) + 1;
  // A negative length is an error too, and does not count from the end.
  const Expr lengths =
      checked_indices(select(given < 0, too_long, given), too_long).unsqueeze(-1, x.rank() - 1 - batch);
  const Expr step = x.positions(time);
  return gather_elements(x, select(step < lengths, lengths - 1 - step, step).broadcast(x.shape()), time);
}

/// Pads one axis in the mode 'edge', 'wrap' or 'reflect', as a gather.
Expr pad_from_inside(Expr x, std::int64_t axis, Dim before, Dim after, std::string_view mode) {
  x = x.pad_axis(axis, min(before, 0), min(after, 0), 0);
  before = max(before, 0);
  after = max(after, 0);
  const Dim extent = x.extent(axis);
  if (is_same(before + after, 0) || (extent == 0 && before + after == 0)) return x;
  if (extent == 0) invalid("cannot pad the empty axis {} in mode '{}'", axis, mode);
  const Expr padded = x.pad_axis(axis, before, after, 0);
  Expr source = padded.positions(axis).reshape({padded.extent(axis)}) - before;
  if (mode == "edge" || is_same(extent, 1)) return x.gather(axis, clamp(source, 0, extent - 1));
  if (mode == "wrap") return x.gather(axis, (source % extent + extent) % extent);
  source = abs(source) % max(2 * extent - 2, 1);
  return x.gather(axis, min(source, 2 * extent - 2 - source));
}

Expr pad(const Call& call) {
  Expr x = call[0];
  Dims pads;
  Axes axes = x.axes_from(0);
  if (call.has(3)) {
    // Concatenate pads and axes, so that one read-back fetches both if they depend on data.
    const auto list = [&](std::size_t i) { return call[i].reshape({call[i].size()}).cast(ElementType::int64); };
    const std::int64_t count = call[1].size().pin();
    pads = call.known_dims(concat({list(1), list(3)}, 0));
    axes = x.axes(ir::pin({pads.begin() + count, pads.end()}));
    pads.resize(count);
  } else {
    pads = call.has(1) ? call.known_dims(call[1]) : dims_of(call.integers(call.opset() < 2 ? "paddings" : "pads"));
  }
  if (pads.size() != 2 * axes.size()) invalid("{} pads do not fit {} axes", pads.size(), axes.size());
  Dims before(x.rank());
  Dims after(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") {
    return x.pad(before, after, call.has(2) && call[2].size() > 0 ? call[2] : x.scalar(call.number("value", 0)));
  }
  for (const std::int64_t axis : x.axes_from(0)) x = pad_from_inside(x, axis, before[axis], after[axis], mode);
  return x;
}

Expr center_crop_pad(const Call& call) {
  Expr x = call[0];
  const Dims to = call.known_dims(call[1]);
  const Axes axes = call.integers("axes", x.axes_from(0));
  if (to.size() != axes.size()) invalid("{} extents do not fit {} axes", to.size(), axes.size());
  element_count(to);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = to[i] - x.extent(axes[i]);
    x = x.pad_axis(axes[i], growth / 2, growth - growth / 2, 0);
  }
  return x;
}

}  // namespace

Family indexing_operators() {
  static constexpr Operator kOperators[] = {
      {"CenterCropPad", 18, kAll, 2, center_crop_pad},
      {"Compress", 9, kAll, 2, compress},
      {"Gather", 1, kAll, 2, gather},
      {"GatherElements", 11, kAll, 2,
       [](const Call& call) { return gather_elements(call[0], call[1], call.integer("axis", 0)); }},
      {"GatherND", 11, kAll, 2, gather_nd},
      {"NonZero", 9, kAll, 1, non_zero},
      {"OneHot", 9, kAll, 3, one_hot},
      {"Pad", 2, kAllAndFloat8, 4, pad},
      {"ReverseSequence", 10, kAll, 2, reverse_sequence},
      {"Trilu", 14, kAll, 2, triangle},
  };
  return kOperators;
}

}  // namespace reprise::ops
