#pragma once

#include "ops/common/operator.hpp"

namespace reprise::ops {

/// The sliding window of a convolution or pool. Each list has one entry per spatial axis.
struct Window {
  /// Reads strides, dilations and explicit pads, and leaves `output` empty.
  Window(const Call& call, Shape kernel_shape);
  /// A window with strides and dilations of 1, and no padding.
  explicit Window(Shape kernel_shape);

  /// Applies the call's auto_pad and ceil_mode to an input of these extents, and sets `output`.
  void fit(const Call& call, const Dims& input);

  std::int64_t rank() const { return std::ssize(kernel); }
  /// The extent of the dilated kernel.
  std::int64_t reach(std::int64_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// How far the last window reaches past an input of this extent. Where that would depend on the remainder of a
  /// symbolic extent by the stride, this is an upper bound.
  Dim overhang(std::int64_t axis, const Dim& extent) const;

  /// im2col as a view: [N, spatial..., C] becomes [N, output..., kernel..., C], padded with `fill`.
  Expr patches(Expr x, const Term& fill) const;
  /// What a pool reduces: [N, C, spatial...] becomes [N, output..., C, taps].
  Expr rows(Expr x, const Term& fill) const;

  Shape kernel;
  Ints strides;
  Ints dilations;
  Dims before;
  Dims after;
  Dims output;
  bool rounds_up = false;  ///< ceil_mode.
};

/// The attribute `name`, which has `size` entries from `lowest` to 2^24, by default all `lowest`.
Ints window_list(const Call& call, std::string_view name, std::size_t size, std::int64_t lowest);

}  // namespace reprise::ops
