#include "ops/common/sampling.hpp"

namespace reprise::ops {
namespace {

Taps cubic_taps(Expr at) {
  constexpr double kA = -0.75;
  const auto near = [](Expr d) { return (d * (kA + 2) - (kA + 3)) * d * d + 1; };
  const auto far = [](Expr d) { return ((d - 5) * d + 8) * d * kA - 4 * kA; };
  const Expr low = at.apply(Function::floor);
  const Expr t = at - low;
  return {{low - 1, far(t + 1)}, {low, near(t)}, {low + 1, near(1 - t)}, {low + 2, far(2 - t)}};
}

/// Half of `number`, as a scalar of the type of `like`.
Expr half_of(const Dim& number, Expr like) {
  return number.is_fixed() ? like.scalar(static_cast<double>(number.pin()) / 2) : like.scalar(number) * 0.5;
}

/// Mirrors `at` into the pixels from 0 to `last`, widened at each end by half of `margins`, which is 0 or 1.
Expr reflect(Expr at, const Dim& last, int margins) {
  const double lowest = -0.5 * margins;
  const Dim span = last + margins;
  if (span == 0) return at * 0 + lowest;
  return half_of(2 * last + margins, at) - abs(abs(at - lowest) % (2 * span) - span);
}

}  // namespace

Taps linear_taps(Expr at) {
  const Expr low = at.apply(Function::floor);
  return {{low, 1 - (at - low)}, {low + 1, at - low}};
}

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
    const Dim extent = images.extent(axis + 1);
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

Expr grid_sample(const Call& call) {
  const Expr x = call[0];
  const Expr grid = call.ranked(1, x.rank()).wide();
  const std::int64_t rank = x.rank() - 2;
  if (rank < 1 || grid.extent(-1) != rank || grid.extent(0) != x.extent(0)) {
    invalid("the grid {} does not fit the input {}", to_string(grid.shape()), to_string(x.shape()));
  }
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const int margins = call.flag("align_corners") ? 0 : 1;
  std::vector<Taps> taps;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const Dim last = x.extent(axis + 2) - 1;
    const auto confine = [&](Expr at) {
      return padding == "zeros" ? at : clamp(padding == "border" ? at : reflect(at, last, margins), 0, last);
    };
    const Expr at = (grid.at(-1, rank - 1 - axis) + 1) * half_of(last + margins, grid) - 0.5 * margins;
    if (mode.ends_with("cubic")) {
      for (Tap& tap : taps.emplace_back(cubic_taps(at))) tap.position = confine(tap.position);
    } else {
      taps.push_back(mode == "nearest" ? Taps{{confine(at).apply(Function::round), at.scalar(1)}}
                                       : linear_taps(confine(at)));
    }
  }
  return sample(x.move_axis(1, -1), grid.at(-1, 0).positions(0), taps).cast(x.type()).move_axis(-1, 1);
}

}  // namespace reprise::ops
