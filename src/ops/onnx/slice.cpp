// Slice becomes a view, whose offset and extents may be symbolic.
#include <algorithm>

#include "ops/families.hpp"

namespace reprise::ops {
namespace {

using Bounds = std::span<const Dim>;

/// What a Slice takes of one axis.
struct AxisSlice {
  std::int64_t axis;
  std::int64_t step;
  Dim start = 0;
  Dim length = 0;
};

/// The axes and steps of the node. `start` and `length` are not set yet.
std::vector<AxisSlice> slices_of(const Call& call, std::size_t starts, std::size_t ends) {
  const Expr x = call[0];
  Axes leading = x.axes_from(0);
  leading.resize(std::min(starts, leading.size()));
  const Axes axes = x.axes(call.list("axes", 3).value_or(leading));
  const Ints steps = call.list("steps", 4).value_or(Ints(starts, 1));
  if (ends != starts || axes.size() != starts || steps.size() != starts)
    invalid("starts, ends, axes and steps differ in length");
  std::vector<AxisSlice> slices;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (std::ranges::count(axes, axes[i]) > 1) invalid("the axes {} repeat", to_string(axes));
    if (steps[i] == 0) invalid("a step is 0");
    slices.push_back({axes[i], std::clamp(steps[i], -kMaxElements, kMaxElements)});
  }
  return slices;
}

/// A start or an end, counted from the front and clamped. It is clamped by comparisons, not by min and max, so that the
/// length of [i, i + 1) is 1.
Dim position_in(const Dim& extent, const Dim& bound, const Dim& lowest, const Dim& highest) {
  // Models write the lowest and highest int64 for "to the end". Arithmetic on those would overflow.
  if (bound < -kMaxElements) return lowest;
  if (bound > kMaxElements) return highest;
  const Dim position = bound < 0 ? bound + extent : bound;
  return position < lowest ? lowest : position > highest ? highest : position;
}

void set_bounds(std::vector<AxisSlice>& slices, Expr x, Bounds starts, Bounds ends) {
  // A longer step is likely to mean "one element", and a stride made from it could overflow.
  constexpr std::int64_t kLongStep = 1 << 16;
  for (std::size_t i = 0; i < slices.size(); ++i) {
    AxisSlice& slice = slices[i];
    const Dim extent = x.extent(slice.axis);
    if (extent == 0) continue;
    const std::int64_t shift = slice.step < 0 ? -1 : 0;
    slice.start = position_in(extent, starts[i], 0, extent + shift);
    const Dim end = position_in(extent, ends[i], shift, extent + shift);
    const Dim distance = slice.step < 0 ? slice.start - end : end - slice.start;
    const std::int64_t stride = std::abs(slice.step);
    slice.length = distance <= 0 ? 0 : stride > kLongStep && distance <= stride ? 1 : ceil_div(distance, stride);
  }
}

Expr take(Expr x, const AxisSlice& slice) {
  return x.extent(slice.axis) == 0 ? x : x.slice(slice.axis, slice.start, slice.length, slice.step);
}

Expr lower_slice(const Call& call) {
  const std::optional<Dims> starts = call.dim_list("starts", 1);
  const std::optional<Dims> ends = call.dim_list("ends", 2);
  if (!starts || !ends) invalid("'{}' is missing", starts ? "ends" : "starts");
  Expr x = call[0];
  std::vector<AxisSlice> slices = slices_of(call, starts->size(), ends->size());
  set_bounds(slices, x, *starts, *ends);
  for (const AxisSlice& slice : slices) x = take(x, slice);
  return x;
}

}  // namespace

Family slice_operators() {
  static constexpr Operator kOperators[] = {
      {"DynamicSlice", {1, 9}, kAll, 4, lower_slice},
      {"Slice", 1, kAll, 5, lower_slice},
  };
  return kOperators;
}

}  // namespace reprise::ops
