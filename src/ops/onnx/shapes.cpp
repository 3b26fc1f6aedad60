// Operators that only rearrange elements, in a way that shapes decide.
#include <algorithm>

#include "core/limits.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

template <class List>
List required(std::optional<List> values, std::string_view name) {
  if (!values) invalid("'{}' is missing", name);
  return std::move(*values);
}

Expr reshape(const Call& call) {
  const Expr x = call[0];
  const Dims given = required(call.dim_list("shape", 1), "shape");
  Dims to = given;
  std::optional<std::size_t> open;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 0 && !call.flag("allowzero")) to[axis] = x.extent(axis);
    if (to[axis] == -1 && !open) {
      open = axis;
      to[axis] = 1;
    }
    if (to[axis] < 0) invalid("the shape {} has a negative extent that is not its one -1", to_string(given));
  }
  if (open) {
    const Dim rest = element_count(to);
    if (rest > 0 && x.size() % rest == 0) {
      to[*open] = x.size() / rest;
    } else if (x.size() == 0) {
      // For an empty input, follow ONNX Runtime: the nonzero extents must still agree.
      const auto nonzero = [](Dims shape) { return std::erase(shape, 0), element_count(shape); };
      to[*open] = nonzero(x.shape()) / nonzero(to);
    } else {
      invalid("cannot reshape {} to {}", to_string(x.shape()), to_string(given));
    }
  }
  return x.reshape(to);
}

Expr flatten(const Call& call) {
  const Expr x = call[0];
  const std::int64_t given = call.integer("axis", 1);
  const std::int64_t axis = given == x.rank() ? given : x.axis(given);
  return x.merge(axis, x.rank()).merge(0, axis);
}

Expr squeeze(const Call& call) {
  const Expr x = call[0];
  const Axes axes = x.axes(call.list("axes", 1).value_or(Axes{}));
  Dims to;
  for (const std::int64_t axis : x.axes_from(0)) {
    const bool named = std::ranges::count(axes, axis) > 0;
    if (named && x.extent(axis) != 1) invalid("cannot squeeze axis {} of shape {}", axis, to_string(x.shape()));
    if (axes.empty() ? x.extent(axis) != 1 : !named) to.push_back(x.extent(axis));
  }
  return x.reshape(to);
}

Expr unsqueeze(const Call& call) {
  Axes axes = required(call.list("axes", 1), "axes");
  check_limit(call.limits(), &Limits::rank, axes.size(), "it adds {} axes", axes.size());
  for (std::int64_t& axis : axes) axis = checked_axis(axis, call[0].rank() + std::ssize(axes));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) invalid("the axes {} repeat", to_string(axes));
  Dims to = call[0].shape();
  for (const std::int64_t axis : axes) to.insert(to.begin() + axis, 1);
  return call[0].reshape(to);
}

Expr transpose(const Call& call) {
  const Axes all = call[0].axes_from(0);
  return call[0].transpose(call.integers("perm", Axes{all.rbegin(), all.rend()}));
}

Expr expand(const Call& call) {
  return call[0].broadcast(ir::broadcast_shapes(call[0].shape(), call.known_dims(call[1])));
}

Expr tile(const Call& call) {
  const Expr x = call[0];
  const Dims repeats = call.known_dims(call[1]);
  if (std::ssize(repeats) != x.rank()) invalid("{} repeats do not fit shape {}", repeats.size(), to_string(x.shape()));
  const Dims from_strides = dense_strides(x.shape());
  Dims shape;
  Dims strides;
  Dims to;
  for (const std::int64_t axis : x.axes_from(0)) {
    shape = join(shape, {repeats[axis], x.extent(axis)});
    strides = join(strides, {0, from_strides[axis]});
    to.push_back(element_count(Dims{repeats[axis], x.extent(axis)}));
  }
  return x.view(shape, strides).reshape(to);
}

Expr join_inputs(const Call& call) {
  Results parts = call.inputs();
  const std::int64_t axis = call.opset() < 4 ? call.integer("axis", 1) : call.integer("axis");
  // ONNX Runtime lets an empty input have any extents, and exported key-value caches rely on that.
  const auto is_empty = [](Expr part) { return part.size() == 0; };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  return concat(parts, axis);
}

Results split(const Call& call) {
  const Expr x = call[0];
  const std::int64_t axis = call.integer("axis", 0);
  const Dim extent = x.extent(axis);
  Dims sizes = call.dim_list("split", 1).value_or(Dims{});
  const auto count = static_cast<std::int64_t>(call.output_count());
  if (call.integer("num_outputs", count) != count || (!sizes.empty() && std::ssize(sizes) != count)) {
    invalid("the number of parts is not that of its {} outputs", count);
  }
  if (sizes.empty() && count > 0) {
    if (call.opset() < 18 && extent % count != 0)
      invalid("{} elements do not split into {} equal parts", extent, count);
    const Dim size = ceil_div(extent, count);
    Dim rest = extent;
    // The last part is not compared with the others, which would tie the plan to whether they are equal.
    for (std::int64_t i = 1; i < count; ++i) rest -= sizes.emplace_back(rest < size ? rest : size);
    sizes.push_back(rest);
  }
  Results parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(x.slice(axis, start, size));
    start += size;
  }
  if (start != extent) invalid("the parts {} do not add up to {}", to_string(sizes), extent);
  return parts;
}

Expr depth_to_space(const Call& call) {
  const Expr x = call.ranked(0, 4);
  const std::int64_t block = call.count("blocksize");
  const Dim channels = x.extent(1) / block / block;
  const Expr spread = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                          ? x.split(1, {block, block, channels}).transpose({0, 3, 4, 1, 5, 2})
                          : x.split(1, {channels, block, block}).transpose({0, 1, 4, 2, 5, 3});
  return spread.merge(4, 6).merge(2, 4);
}

Expr space_to_depth(const Call& call) {
  const Expr x = call.ranked(0, 4);
  const std::int64_t block = call.count("blocksize");
  const Expr blocks = x.split(3, {x.extent(3) / block, block}).split(2, {x.extent(2) / block, block});
  const bool depth_first = call.choice("mode", {"DCR", "CRD"}) == "DCR";
  return blocks.transpose(depth_first ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4}).merge(1, 4);
}

}  // namespace

Family shape_operators() {
  static constexpr Operator kOperators[] = {
      {"Concat", 4, kAll, kVariadic, join_inputs},
      {"DepthToSpace", 1, kAll, 1, depth_to_space},
      {"Expand", 8, kAll, 2, expand},
      {"Flatten", 1, kAllAndPacked, 1, flatten},
      {"Reshape", 5, kAllAndPacked, 2, reshape},
      {"SpaceToDepth", 1, kAll, 1, space_to_depth},
      {"Split", 2, kAll, 2, split},
      {"Squeeze", 1, kAllAndPacked, 2, squeeze},
      {"Tile", 6, kAll, 2, tile},
      {"Transpose", 1, kAllAndPacked, 1, transpose},
      {"Unsqueeze", 1, kAllAndPacked, 2, unsqueeze},
  };
  return kOperators;
}

}  // namespace reprise::ops
