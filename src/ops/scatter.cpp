// Scatters as gathers: each place of the result looks for the updates that name it.
#include <algorithm>

#include "ops/formulas.hpp"
#include "ops/operators.hpp"
#include "ops/window.hpp"

namespace reprise::ops {
namespace {

/// For constant positions [B, U]: the updates of each of `places` as [B, places, most], in order, with -1 in front.
Expr list_updates(const Call& call, Expr positions, std::int64_t places, bool only_last) {
  const Ints targets = call.known_integers(positions);
  const std::int64_t batch = positions.extent(0);
  const std::int64_t count = positions.extent(1);
  require_within(batch * places, kMaxTable, "places to scatter to");
  Ints hits(batch * places);
  std::int64_t most = 1;
  for (std::int64_t i = 0; i < std::ssize(targets) && !only_last; ++i) {
    if (targets[i] >= 0) most = std::max(most, ++hits[i / count * places + targets[i]]);
  }
  require_within(batch * places * most, kMaxTable, "updates to list");
  Ints table(batch * places * most, -1);
  for (std::int64_t i = 0; i < std::ssize(targets); ++i) {
    if (targets[i] < 0) continue;
    const std::int64_t place = i / count * places + targets[i];
    table[(place + 1) * most - (only_last ? 1 : hits[place]--)] = i;
  }
  return call.table(table).reshape({batch, places, most});
}

/// Into data [B, R, W] go the updates [B, U, W] at positions [B, U], which are below R, or -1 for none.
Expr scatter_rows(const Call& call, Expr data, Expr positions, Expr updates) {
  if (data.type() != updates.type())
    invalid("cannot scatter {} into {}", name_of(updates.type()), name_of(data.type()));
  const std::string_view mode = call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (data.size() == 0 || updates.size() == 0) return data;
  const bool replaces = mode == "none";
  const Function function = mode == "mul"   ? Function::mul
                            : mode == "max" ? Function::max
                            : mode == "min" ? Function::min
                                            : Function::add;
  const auto compared = [&] {
    const std::int64_t places = replaces ? data.size() / data.extent(2) : data.size();
    require_within(static_cast<double>(places) * static_cast<double>(positions.extent(1)), kMaxPairs,
                   "comparisons of places with indices");
    const Expr numbers = call.iota(positions.size()).reshape(positions.shape()).unsqueeze(1);
    return select(equal(positions.unsqueeze(1), data.positions(1)), numbers, -1);
  };
  const bool listed = positions.is_constant();
  const Expr sources = listed ? list_updates(call, positions, data.extent(1), replaces) : compared();
  if (replaces) {
    const Expr last = sources.reduce(Function::max, {2});
    return select(last < 0, data, updates.merge(0, 2).gather(0, last.at(2, 0)));
  }
  const Expr hit = (sources >= 0).unsqueeze(3);
  const Expr offered = (listed ? updates.merge(0, 2).gather(0, sources) : updates.unsqueeze(1)).wide();
  const Expr terms = select(hit, offered, call.constant(ir::identity_of(function, offered.type())));
  const Expr result = binary(function, data.wide(), terms.reduce(function, {2}).at(2, 0));
  if (mode != "mean") return result.cast(data.type());
  if (!is_float(data.type())) unsupported("the reduction 'mean' of integers");
  return (result / (hit.cast(result.type()).sum({2}).at(2, 0) + 1)).cast(data.type());
}

Expr scatter_elements(const Call& call) {
  const std::int64_t axis = call[0].axis(call.integer("axis", 0));
  const Expr data = call[0].move_axis(axis, -1);
  const Expr indices = call.ranked(1, data.rank()).move_axis(axis, -1);
  Shape missing(data.rank());
  for (std::int64_t each = 0; each + 1 < data.rank(); ++each) missing[each] = data.extent(each) - indices.extent(each);
  if (call[2].shape() != call[1].shape() || std::ranges::min(missing) < 0) {
    invalid("indices {} and updates {} do not fit data {}", to_string(call[1].shape()), to_string(call[2].shape()),
            to_string(call[0].shape()));
  }
  const auto lines = [&](Expr x, double fill) {
    return x.pad(Shape(data.rank()), missing, fill).merge(0, data.rank() - 1);
  };
  const Expr result = scatter_rows(call, data.merge(0, data.rank() - 1).unsqueeze(2),
                                   lines(checked_indices(indices, data.extent(-1)), -1),
                                   lines(call[2].move_axis(axis, -1), 0).unsqueeze(2));
  return result.reshape(data.shape()).move_axis(-1, axis);
}

Expr scatter_nd(const Call& call) {
  const Expr data = call[0];
  const std::int64_t depth = call[1].extent(-1);
  const Expr positions = tuple_positions(call[1], data.extents(0, depth));
  if (call[2].shape() != join(positions.shape(), data.extents(depth))) {
    invalid("indices {} and updates {} do not fit data {}", to_string(call[1].shape()), to_string(call[2].shape()),
            to_string(data.shape()));
  }
  const Expr rows = data.merge(depth, data.rank()).merge(0, depth).unsqueeze(0);
  const Expr updates = call[2].reshape({1, positions.size(), rows.extent(2)});
  return scatter_rows(call, rows, positions.reshape({1, positions.size()}), updates).reshape(data.shape());
}

Expr tensor_scatter(const Call& call) {
  const Expr cache = call[0];
  const Expr update = call.ranked(1, cache.rank());
  const std::int64_t axis = cache.axis(call.integer("axis", -2));
  const std::int64_t length = update.extent(axis);
  const std::int64_t room = cache.extent(axis);
  Shape expected = cache.shape();
  expected[axis] = std::min(length, room);
  if (update.shape() != expected)
    invalid("the update {} does not fit the cache {}", to_string(update.shape()), to_string(cache.shape()));
  if (update.size() == 0) return cache;
  Expr start = call.has(2) ? call[2].reshape({cache.extent(0)}).unsqueeze(-1, cache.rank() - 1)
                           : call.full(ElementType::int64, {}, 0);
  const bool circular = call.choice("mode", {"linear", "circular"}) == "circular";
  if (!circular) start = checked_indices(start, room - length + 1);
  Expr source = cache.positions(axis) - start;
  if (circular) source = (source % room + room) % room;
  const Expr written = gather_elements(update, clamp(source, 0, length - 1).broadcast(cache.shape()), axis);
  return select((source >= 0) & (source < length), written, cache);
}

Expr max_unpool(const Call& call) {
  const Expr x = call[0];
  const Window window{call, call.integers("kernel_shape")};
  if (x.rank() != window.rank() + 2 || call[1].shape() != x.shape())
    invalid("the kernel or the indices do not fit the input");
  Shape shape = x.extents(0, 2);
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t stretched = element_count({x.extent(axis + 2), window.strides[axis]});
    shape.push_back(stretched - window.strides[axis] + window.kernel[axis] - window.before[axis] - window.after[axis]);
  }
  const std::int64_t size = element_count(shape);
  const Expr y = scatter_rows(call, call.full(x.type(), {1, size, 1}, 0),
                              checked_indices(call[1], size).reshape({1, x.size()}), x.reshape({1, x.size(), 1}))
                     .reshape(shape);
  Shape growth = call.has(2) ? call.known_integers(call[2].reshape({x.rank()})) : shape;
  element_count(growth);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) growth[axis] -= shape[axis];
  return y.pad(Shape(shape.size()), growth, 0);
}

constexpr Operator kOperators[] = {
    {"MaxUnpool", 3, max_unpool}, {"Scatter", 3, scatter_elements},     {"ScatterElements", 3, scatter_elements},
    {"ScatterND", 3, scatter_nd}, {"TensorScatter", 3, tensor_scatter},
};

}  // namespace

Family scatter_operators() { return kOperators; }

}  // namespace reprise::ops
