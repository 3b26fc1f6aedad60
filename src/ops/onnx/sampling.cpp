// Operators that read an image at coordinates which are data.
#include "ir/library/regions.hpp"
#include "ops/common/formulas.hpp"
#include "ops/common/window.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// A whole-numbered coordinate along one axis, and its share of the sample.
struct Tap {
  Expr position;
  Expr weight;
};
using Taps = std::vector<Tap>;

Taps linear_taps(Expr at) {
  const Expr low = at.apply(Function::floor);
  return {{low, 1 - (at - low)}, {low + 1, at - low}};
}

Taps cubic_taps(Expr at) {
  constexpr double kA = -0.75;
  const auto near = [](Expr d) { return (d * (kA + 2) - (kA + 3)) * d * d + 1; };
  const auto far = [](Expr d) { return ((d - 5) * d + 8) * d * kA - 4 * kA; };
  const Expr low = at.apply(Function::floor);
  const Expr t = at - low;
  return {{low - 1, far(t + 1)}, {low, near(t)}, {low + 1, near(1 - t)}, {low + 2, far(2 - t)}};
}

/// The weighted pixels [..., C] of images [N, spatial..., C] summed over every combination of taps.
/// Pixels outside the image are zero.
Expr sample(Expr images, Expr image, const std::vector<Taps>& taps) {
  struct Corner {
    Expr row;
    Expr weight;
    Expr inside;
  };
  const Expr pixels = images.merge(0, images.rank() - 1);
  const Expr one = taps.at(0)[0].weight.scalar(1);
  std::vector<Corner> corners{{image, one, one > 0}};
  for (std::int64_t axis = 0; axis < std::ssize(taps); ++axis) {
    const std::int64_t extent = images.extent(axis + 1);
    std::vector<Corner> next;
    require_within(corners.size() * taps[axis].size(), 256, "pixels in one sample");
    for (const Corner& corner : corners) {
      for (const Tap& tap : taps[axis]) {
        next.push_back({corner.row * extent + clamp(tap.position.cast(ElementType::int64), 0, extent - 1),
                        corner.weight * tap.weight, corner.inside & (tap.position >= 0) & (tap.position < extent)});
      }
    }
    corners = next;
  }
  std::optional<Expr> result;
  for (const auto& [row, weight, inside] : corners) {
    const Expr term = select(inside.unsqueeze(-1), pixels.gather(0, row).cast(weight.type()) * weight.unsqueeze(-1), 0);
    result = result ? *result + term : term;
  }
  return *result;
}

Expr reflect(Expr at, double lowest, double highest) {
  const double span = highest - lowest;
  if (span == 0) return at * 0 + lowest;
  return highest - abs(abs(at - lowest) % (2 * span) - span);
}

Expr grid_sample(const Call& call) {
  const Expr x = call[0];
  const Expr grid = call.ranked(1, x.rank()).wide();
  const std::int64_t rank = x.rank() - 2;
  if (rank < 1 || grid.extent(-1) != rank || grid.extent(0) != x.extent(0)) {
    invalid("the grid {} does not fit the input {}", to_string(grid.shape()), to_string(x.shape()));
  }
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const double margin = call.flag("align_corners") ? 0 : 0.5;
  std::vector<Taps> taps;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const auto last = static_cast<double>(x.extent(axis + 2) - 1);
    const auto confine = [&](Expr at) {
      return padding == "zeros" ? at : clamp(padding == "border" ? at : reflect(at, -margin, last + margin), 0, last);
    };
    const Expr at = (grid.at(-1, rank - 1 - axis) + 1) * (last / 2 + margin) - margin;
    if (mode.ends_with("cubic")) {
      for (Tap& tap : taps.emplace_back(cubic_taps(at))) tap.position = confine(tap.position);
    } else {
      taps.push_back(mode == "nearest" ? Taps{{confine(at).apply(Function::round), at.scalar(1)}}
                                       : linear_taps(confine(at)));
    }
  }
  return sample(x.move_axis(1, -1), grid.at(-1, 0).positions(0), taps).cast(x.type()).move_axis(-1, 1);
}

Expr affine_grid(const Call& call) {
  const Shape size = call.known_integers(call[1]);
  const std::int64_t rank = std::ssize(size) - 2;
  if ((rank != 2 && rank != 3) || call[0].shape() != Shape{size[0], rank, rank + 1}) {
    invalid("matrices {} do not fit the size {}", to_string(call[0].shape()), to_string(size));
  }
  const Expr matrices = call[0].wide().unsqueeze(1, rank);
  const bool aligned = call.flag("align_corners");
  Expr grid = matrices.at(-1, rank);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const auto extent = static_cast<double>(size[axis + 2]);
    const Expr steps = call.iota(size[axis + 2]).cast(grid.type()) * 2;
    const Expr coordinates = (aligned ? steps / std::max(extent - 1, 1.0) : (steps + 1) / extent) - 1;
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
  const Shape shape{regions.extent(0), x.extent(1), call.count("output_height", 1), call.count("output_width", 1)};
  const bool takes_max = call.choice("mode", {"avg", "max"}) == "max";
  const ir::Value y = x.builder().library_op(ir::kRoiAlign, x.type(), shape, {x.value(), boxes.value(), images.value()},
                                             {samples, takes_max ? 1 : 0});
  return Expr{x.builder(), y}.cast(call[0].type());
}

Expr deform_conv(const Call& call) {
  const Expr x = call[0];
  const Expr weights = call.ranked(1, x.rank());
  Window window{call, weights.extents(2)};
  window.fit(call, x.extents(2));
  const std::int64_t rank = window.rank();
  const std::int64_t groups = call.count("group", 1);
  const std::int64_t sets = call.count("offset_group", 1);
  // The samples are [N * sets, kernel..., output...].
  const Expr offsets = call[2].wide().split(1, join(join({sets}, window.kernel), {rank})).merge(0, 2);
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
  const std::int64_t depth = element_count(weights.extents(1));
  const Expr columns =
      samples.cast(x.type()).move_axis(-1, 1).reshape({x.extent(0), groups, depth, element_count(window.output)});
  const Expr y = matmul(weights.reshape({groups, weights.extent(0) / groups, depth}), columns).merge(1, 3);
  return (call.has(3) ? y + call[3].reshape({y.extent(1), 1}) : y).split(2, window.output);
}

constexpr Operator kOperators[] = {
    {"AffineGrid", 20, kFloats, 2, affine_grid},
    {"DeformConv", 19, kFloats, 5, deform_conv},
    {"GridSample", 16, kFloats, 2, grid_sample},
    {"RoiAlign", 10, kFloats, 3, roi_align},
    {"com.microsoft.GridSample", 1, kFloats, 2, grid_sample},
};

}  // namespace

Family sampling_operators() { return kOperators; }

}  // namespace reprise::ops
