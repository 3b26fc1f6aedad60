// Operators that read an image at coordinates which are data.
#include "ops/common/sampling.hpp"
#include "ir/library/regions.hpp"
#include "ops/common/indexing.hpp"
#include "ops/common/matmul.hpp"
#include "ops/common/window.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr affine_grid(const Call& call) {
  const Dims size = call.known_dims(call[1]);
  const std::int64_t rank = std::ssize(size) - 2;
  if ((rank != 2 && rank != 3) || call[0].shape() != Dims{size[0], rank, rank + 1}) {
    invalid("matrices {} do not fit the size {}", to_string(call[0].shape()), to_string(size));
  }
  const Expr matrices = call[0].wide().unsqueeze(1, rank);
  const bool aligned = call.flag("align_corners");
  Expr grid = matrices.at(-1, rank);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const Dim& extent = size[axis + 2];
    const Expr steps = call.iota(extent).cast(grid.type()) * 2;
    const Expr coordinates = (aligned ? steps / max(extent - 1, 1) : (steps + 1) / extent) - 1;
    grid = grid + matrices.at(-1, rank - 1 - axis) * coordinates.unsqueeze(-1, rank - axis);
  }
  return grid.cast(call[0].type());
}

Expr roi_align(const Call& call) {
  const Expr x = call.ranked(0, 4).wide();
  const Expr regions = call.ranked(1, 2);
  if (!is_float(x.type()) || regions.extent(1) != 4 || x.extent(2) == 0 || x.extent(3) == 0) {
    invalid("cannot sample {} images {} in regions {}", name_of(x.type()), to_string(x.shape()),
            to_string(regions.shape()));
  }
  const std::int64_t samples = call.flag("sampling_ratio") ? call.count("sampling_ratio") : 0;
  require_within(samples, 1024, "samples along the side of a bin");
  const bool centred = call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Expr corners = regions.cast(x.type()) * call.number("spatial_scale", 1) - (centred ? 0.5 : 0);
  const Expr start = corners.slice(1, 1, 2, -1);
  const Expr length = corners.slice(1, 3, 2, -1) - start;
  const Expr boxes = concat({start, centred ? length : max(length, 1)}, 1);
  const Expr images = checked_indices(call[2].reshape({regions.extent(0)}), x.extent(0));
  const Dims shape{regions.extent(0), x.extent(1), call.count("output_height", 1), call.count("output_width", 1)};
  const bool takes_max = call.choice("mode", {"avg", "max"}) == "max";
  const ir::Value y = x.builder().library_op(ir::kRoiAlign, x.type(), sizes_of(shape),
                                             {x.value(), boxes.value(), images.value()}, {samples, takes_max ? 1 : 0});
  return Expr{x.builder(), y}.cast(call[0].type());
}

Expr deform_conv(const Call& call) {
  const Expr x = call[0];
  const Expr weights = call.ranked(1, x.rank());
  Window window{call, pin(weights.extents(2))};
  window.fit(call, x.extents(2));
  const std::int64_t rank = window.rank();
  const std::int64_t groups = call.count("group", 1);
  const std::int64_t sets = call.count("offset_group", 1);
  // The samples are [N * sets, kernel..., output...].
  const Expr offsets = call[2].wide().split(1, join(join({sets}, dims_of(window.kernel)), {rank})).merge(0, 2);
  if (offsets.extents(rank + 2) != window.output)
    invalid("the offsets {} do not fit the output", to_string(call[2].shape()));
  std::vector<Taps> taps;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const Expr offset = offsets.at(rank + 1, axis);
    const Expr regular = offset.positions(1 + axis) * window.dilations[axis] +
                         offset.positions(1 + rank + axis) * window.strides[axis] - window.before[axis];
    taps.push_back(linear_taps(regular.cast(offset.type()) + offset));
  }
  const Expr images = x.split(1, {sets, x.extent(1) / sets}).merge(0, 2).move_axis(1, -1);
  const Expr first = offsets.at(rank + 1, 0);
  Expr samples = sample(images, first.positions(0), taps);
  if (call.has(4)) samples = samples * call[4].wide().reshape(first.shape()).unsqueeze(-1);
  const Dim depth = element_count(weights.extents(1));
  const Expr columns =
      samples.cast(x.type()).move_axis(-1, 1).reshape({x.extent(0), groups, depth, element_count(window.output)});
  const Expr y = matmul(weights.reshape({groups, weights.extent(0) / groups, depth}), columns).merge(1, 3);
  return (call.has(3) ? y + call[3].reshape({y.extent(1), 1}) : y).split(2, window.output);
}

}  // namespace

Family sampling_operators() {
  static constexpr Operator kOperators[] = {
      {"AffineGrid", 20, kFloats, 2, affine_grid},
      {"DeformConv", 19, kFloats, 5, deform_conv},
      {"GridSample", 16, kFloats, 2, grid_sample},
      {"RoiAlign", 10, kFloats, 3, roi_align},
  };
  return kOperators;
}

}  // namespace reprise::ops
