// Scatters are lowered to gathers: each element of the result looks up the updates that target it.
#include <algorithm>

#include "ops/common/indexing.hpp"
#include "ops/common/scan.hpp"
#include "ops/common/sort.hpp"
#include "ops/common/window.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// The updates that reach each of P destinations, given updates [B, U, W] and their positions [B, U]. Position -1 means
/// no destination.
struct Arrivals {
  Expr any;    ///< [B, P, 1]: whether the destination has any update.
  Expr count;  ///< [B, P, 1]
  Expr value;  ///< [B, P, W]: the last update, or with a function the reduction of all. Undefined if there is none.
};

/// For few updates: compares every destination with every position. One update needs no kernel of its own, and a few
/// need one.
Arrivals arrivals_by_comparing(const Call& call, Expr positions, Expr updates, const Dim& places,
                               std::optional<Function> function) {
  const Expr hits = equal(positions.unsqueeze(1), call.iota(places).unsqueeze(1));
  const Expr count = hits.cast(counter_type(positions.size())).sum({2});
  if (function) {
    const Expr identity = call.constant(ir::identity_of(*function, updates.type()));
    return {hits.reduce(Function::max, {2}), count,
            select(hits.unsqueeze(3), updates.unsqueeze(1), identity).reduce(*function, {2}).at(2, 0)};
  }
  const Expr numbers = call.iota(positions.size()).reshape(positions.shape()).unsqueeze(1);
  const Expr last = select(hits, numbers, -1).fold(Function::max);
  return {last.unsqueeze(2) >= 0, count, updates.merge(0, 2).gather(0, last)};
}

/// For many updates: sorts the positions stably, then finds each destination's updates by binary search.
Arrivals arrivals_by_sorting(const Call& call, Expr positions, Expr updates, const Dim& places,
                             std::optional<Function> function) {
  const Dim batch = positions.extent(0);
  const Dim length = positions.extent(1);
  const ElementType key_type = counter_type(places) == ElementType::int32 ? ElementType::uint32 : ElementType::uint64;
  const Sorted sorted = sort((positions + 1).cast(key_type).unsqueeze(2), length);
  const Expr keys = sorted.ordinals.merge(1, 3);
  // Place p has the key p + 1, so its updates lie between bounds p and p + 1.
  const Expr bounds = count_below(keys, (call.iota(places + 1) + 1).broadcast({batch, places + 1}));
  const Expr ends = bounds.slice(1, 1, places);
  const Expr count = (ends - bounds.slice(1, 0, places)).unsqueeze(2);
  const Expr first = keys.positions(0) * length;
  const Expr last = first + max(ends.cast(ElementType::int64) - 1, 0);
  const Expr ordered = updates.merge(0, 2).gather(0, first + sorted.positions);
  return {count > 0, count, (function ? scan(*function, ordered, keys) : ordered).merge(0, 2).gather(0, last)};
}

/// Scatters updates [B, U, W] into data [B, P, W] at positions [B, U]. Each position is below P, or is -1 to skip the
/// update.
Expr scatter_rows(const Call& call, Expr data, Expr positions, Expr updates) {
  if (data.type() != updates.type())
    invalid("cannot scatter {} into {}", name_of(updates.type()), name_of(data.type()));
  const std::string_view mode = call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (data.size() == 0 || updates.size() == 0) return data;
  if (mode == "mean" && !is_float(data.type())) unsupported("the reduction 'mean' of integers");
  std::optional<Function> function;
  if (mode != "none") {
    function = mode == "mul"   ? Function::mul
               : mode == "max" ? Function::max
               : mode == "min" ? Function::min
                               : Function::add;
    updates = updates.wide();
  }
  // This many comparisons take about as long as the kernels of a sort. Constant positions are sorted on the host, at no
  // cost to a run.
  constexpr std::int64_t kFewPairs = 1 << 21;
  const std::int64_t length = positions.extent(1).most();
  const std::int64_t compared = (function ? data.size() : data.extent(0) * data.extent(1)).most();
  const bool are_few =
      positions.is_constant() ? length == 1 : length <= std::max<std::int64_t>(8, kFewPairs / compared);
  const auto [any, count, value] =
      (are_few ? arrivals_by_comparing : arrivals_by_sorting)(call, positions, updates, data.extent(1), function);
  if (!function) return select(any, value, data);
  const Expr folded = binary(*function, data.wide(), value);
  const Expr result = mode == "mean" ? folded / (count.cast(folded.type()) + 1) : folded;
  // With few updates, an untouched destination gets the function's identity, so it needs no select.
  return (are_few ? result : select(any, result, data.wide())).cast(data.type());
}

/// Whether `indices` are broadcast along every axis of `data` after `axis`, so that whole rows are scattered.
bool names_rows(Expr indices, Expr data, std::int64_t axis) {
  const ir::Node& node = indices.builder()[indices.value()];
  const auto repeats = [&](std::int64_t each) {
    return is_same(indices.extent(each), data.extent(each)) && (node.shape[each] == 1 || node.strides[each] == 0);
  };
  return node.op == ir::Op::view && std::ranges::all_of(data.axes_from(axis + 1), repeats);
}

Expr scatter_elements(const Call& call) {
  const std::int64_t rank = call[0].rank();
  const std::int64_t axis = call[0].axis(call.integer("axis", 0));
  Dims missing = call[0].shape();
  for (std::int64_t each = 0; each < rank; ++each) missing[each] -= call.ranked(1, rank).extent(each);
  missing[axis] = 0;
  if (call[2].shape() != call[1].shape() || std::ranges::any_of(missing, [](const Dim& each) { return each < 0; })) {
    invalid("indices {} and updates {} do not fit data {}", to_string(call[1].shape()), to_string(call[2].shape()),
            to_string(call[0].shape()));
  }
  if (call[1].size() == 0) return call[0];
  // Move the scatter axis last, but keep it ahead of the axes along which the indices are broadcast.
  const std::int64_t to = names_rows(call[1], call[0], axis) ? axis : rank - 1;
  const auto rows = [&](Expr x) { return x.move_axis(axis, to).merge(to + 1, rank).merge(0, to); };
  const Expr positions = checked_indices(call[1], call[0].extent(axis)).pad(Dims(rank), missing, -1);
  const Expr result =
      scatter_rows(call, rows(call[0]), rows(positions).at(2, 0), rows(call[2].pad(Dims(rank), missing, 0)));
  return result.reshape(call[0].move_axis(axis, to).shape()).move_axis(to, axis);
}

Expr scatter_nd(const Call& call) {
  const Expr data = call[0];
  const std::int64_t depth = call[1].extent(-1).pin();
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
  const Dim length = update.extent(axis);
  const Dim room = cache.extent(axis);
  Dims expected = cache.shape();
  expected[axis] = length;
  if (length > room || update.shape() != expected)
    invalid("the update {} does not fit the cache {}", to_string(update.shape()), to_string(cache.shape()));
  if (update.size() == 0) return cache;
  Expr start = call.has(2) ? call[2].reshape({cache.extent(0)}).unsqueeze(-1, cache.rank() - 1)
                           : call.full(ElementType::int64, {}, 0);
  const bool circular = call.choice("mode", {"linear", "circular"}) == "circular";
  if (!circular) {
    start = checked_indices(start, room - length + 1);
    if (axis > 0) return update_rows(cache, axis, update, start, start + length, ir::Tail::kept);
  }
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
  Dims shape = x.extents(0, 2);
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim stretched = element_count(Dims{x.extent(axis + 2), window.strides[axis]});
    shape.push_back(stretched - window.strides[axis] + window.kernel[axis] - window.before[axis] - window.after[axis]);
  }
  const Dim size = element_count(shape);
  const Expr y = scatter_rows(call, call.full(x.type(), {1, size, 1}, 0),
                              checked_indices(call[1], size).reshape({1, x.size()}), x.reshape({1, x.size(), 1}))
                     .reshape(shape);
  Dims growth = call.has(2) ? call.known_dims(call[2].reshape({x.rank()})) : shape;
  element_count(growth);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) growth[axis] -= shape[axis];
  return y.pad(Dims(shape.size()), growth, 0);
}

}  // namespace

Family scatter_operators() {
  static constexpr Operator kOperators[] = {
      {"MaxUnpool", 9, kFloats, 3, max_unpool},
      {"Scatter", {9, 10}, "f16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64,bool", 3, scatter_elements},
      {"ScatterElements", 11, kAll, 3, scatter_elements},
      {"ScatterND", 11, kAll, 3, scatter_nd},
      {"TensorScatter", 24, kAll, 3, tensor_scatter},
  };
  return kOperators;
}

}  // namespace reprise::ops
