#include "ops/common/indexing.hpp"

#include <algorithm>

namespace reprise::ops {

Expr checked_indices(Expr indices, const Dim& extent) {
  return Expr{indices.builder(), indices.builder().iota(extent.size())}.gather(0, indices);
}

Expr element_positions(Expr data, Expr indices, std::int64_t axis) {
  axis = data.axis(axis);
  const Dims strides = dense_strides(data.shape());
  Expr others = indices.cast(ElementType::int64).scalar(0);
  for (const std::int64_t each : data.axes_from(0)) {
    if (indices.rank() != data.rank() || (each != axis && indices.extent(each) > data.extent(each))) {
      invalid("indices of shape {} do not fit data of shape {}", to_string(indices.shape()), to_string(data.shape()));
    }
    if (each != axis && !is_same(indices.extent(each), 1)) others = others + indices.positions(each) * strides[each];
  }
  return checked_indices(indices, data.extent(axis)) * strides[axis] + others;
}

Expr tuple_positions(Expr indices, const Dims& extents) {
  if (extents.empty()) invalid("the index tuples are empty");
  Expr result = checked_indices(indices.at(-1, 0), extents[0]);
  for (std::int64_t i = 1; i < std::ssize(extents); ++i) {
    result = result * extents[i] + checked_indices(indices.at(-1, i), extents[i]);
  }
  return result;
}

Expr gather_elements(Expr data, Expr indices, std::int64_t axis) {
  return data.reshape({data.size()}).gather(0, element_positions(data, indices, axis));
}

Expr update_rows(Expr base, std::int64_t axis, Expr rows, Expr starts, Expr ends, ir::Tail tail) {
  axis = base.axis(axis);
  require_within(base.extent(axis) + rows.extent(axis), (1 << 30) - 1, "rows in a cache");
  const auto outer = [&](Expr x) { return x.reshape(x.unsqueeze(0, base.rank() - x.rank()).extents(0, axis)).value(); };
  const ir::Value result = base.builder().update(base.value(), rows.value(), outer(starts), outer(ends), axis, tail);
  return Expr{base.builder(), result}.as(base.onnx_type());
}

Expr pick(const Call& call, Expr x, std::int64_t axis, const Ints& positions) {
  const std::int64_t count = std::ssize(positions);
  if (count == 0) return x.slice(axis, 0, 0);
  const Dim extent = x.extent(axis);
  const auto [lowest, highest] = std::ranges::minmax(positions);
  for (const std::int64_t position : {highest, lowest}) {
    if (position < -kMaxElements || position > kMaxElements || position < -extent || position >= extent) {
      fail(ErrorCode::invalid_argument, "index {} is out of range for an axis of {} elements", position, extent);
    }
  }
  // The distance between positions that count from different ends is known only if the extent is.
  if (!extent.is_fixed() && lowest < 0 && highest >= 0) return x.gather(axis, call.table(positions));
  const std::int64_t wrap = extent.is_fixed() ? extent.pin() : 0;
  Ints wrapped;
  for (const std::int64_t position : positions) wrapped.push_back(position < 0 ? position + wrap : position);
  // A view also works if every position is repeated the same number of times, as in nearest-neighbour upsampling.
  const std::int64_t repeats =
      std::ranges::find_if(wrapped, [&](auto each) { return each != wrapped[0]; }) - wrapped.begin();
  const std::int64_t step = repeats < count ? wrapped[repeats] - wrapped[0] : 1;
  for (std::int64_t i = 0; i < count; ++i) {
    const bool on_grid = count % repeats == 0 && wrapped[i] == wrapped[0] + i / repeats * step;
    if (!on_grid) return x.gather(axis, call.table(wrapped));
  }
  const Dim first = wrapped[0] < 0 ? extent + wrapped[0] : wrapped[0];
  return repeat_each(x.slice(axis, first, count / repeats, step), axis, repeats);
}

Expr tabulated(const Call& call, Expr table) {
  return table.is_constant() && table.size() <= kMaxTable ? call.constant(call.known(table)) : table;
}

Expr repeat_each(Expr x, std::int64_t axis, std::int64_t repeats) {
  axis = x.axis(axis);
  const Expr distinct = x.unsqueeze(axis + 1);
  Dims repeated = distinct.shape();
  repeated[axis + 1] = repeats;
  return distinct.broadcast(repeated).merge(axis, axis + 2);
}

Expr position_of(Function extreme, Expr x, std::int64_t axis, bool last) {
  if (x.extent(axis) == 0) invalid("axis {} of shape {} has no element to choose", axis, to_string(x.shape()));
  const Expr rows = x.move_axis(axis, -1);
  Expr found = equal(rows, rows.reduce(extreme, {-1}));
  if (is_float(x.type())) found = found | rows.apply(Function::is_nan);
  const Expr candidates = select(found, rows.positions(-1), last ? 0 : x.extent(axis) - 1);
  return candidates.reduce(last ? Function::max : Function::min, {-1}).move_axis(-1, axis);
}

}  // namespace reprise::ops
