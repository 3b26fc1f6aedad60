// Resize, an axis at a time, from tables of positions and weights that the host makes.
#include <algorithm>
#include <cmath>

#include "ops/common/indexing.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// How one axis is resized. Coordinates are float, as in ONNX Runtime and PyTorch: near a tie, double would pick a
/// different neighbour.
struct Stretch {
  std::int64_t from = 0;
  std::int64_t to = 0;
  float scale = 1;
  float length = 0;  ///< `to` before it was rounded.
  float start = 0;   ///< The region of interest.
  float end = 1;
};

std::vector<double> optional_numbers(const Call& call, std::size_t input) {
  return call.has(input) && call[input].size() > 0 ? call.known_numbers(call[input]) : std::vector<double>{};
}

void stretch_by(Stretch& stretch, float scale, bool rounds) {
  if (!(scale > 0)) invalid("the scale {} is not positive", scale);
  stretch.scale = scale;
  stretch.length = scale * static_cast<float>(stretch.from);
  require_within(stretch.length, kMaxTable, "elements along a resized axis");
  stretch.to = static_cast<std::int64_t>(rounds ? std::round(stretch.length) : stretch.length);
}

std::vector<Stretch> stretches_of(const Call& call, bool crops) {
  const Expr x = call[0];
  const Axes axes = x.axes(call.integers("axes", x.axes_from(0)));
  const std::vector<float> stated = call.numbers("scales");
  std::vector<double> scales{stated.begin(), stated.end()};
  if (stated.empty()) scales = optional_numbers(call, call.opset() < 11 ? 1 : 2);
  const std::vector<double> sizes = optional_numbers(call, 3);
  const std::vector<double> region = crops ? optional_numbers(call, 1) : std::vector<double>{};
  if (scales.size() + sizes.size() != axes.size() || (!scales.empty() && !sizes.empty()) ||
      (crops && region.size() != 2 * axes.size())) {
    invalid("it needs either a scale or a size for each of {} axes{}", axes.size(), crops ? ", and their region" : "");
  }
  std::vector<Stretch> all;
  for (const std::int64_t extent : x.shape()) all.push_back({extent, extent, 1, static_cast<float>(extent)});
  std::vector<float> ratios;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = all[axes[i]];
    if (crops) stretch.start = static_cast<float>(region[i]);
    if (crops) stretch.end = static_cast<float>(region[axes.size() + i]);
    if (sizes.empty()) {
      stretch_by(stretch, static_cast<float>(scales[i]), false);
      continue;
    }
    if (!(sizes[i] >= 0) || (stretch.from == 0 && sizes[i] > 0))
      invalid("cannot resize {} elements to {}", stretch.from, sizes[i]);
    require_within(sizes[i], kMaxTable, "elements along a resized axis");
    stretch.to = static_cast<std::int64_t>(sizes[i]);
    stretch.length = static_cast<float>(stretch.to);
    stretch.scale = stretch.from == 0 ? 1 : stretch.length / static_cast<float>(stretch.from);
    ratios.push_back(stretch.scale);
  }
  const std::string_view policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" && !ratios.empty()) {
    const float scale = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
    for (const std::int64_t axis : axes) stretch_by(all[axis], scale, true);
  }
  return all;
}

/// Where in the input the output's element `i` lies.
float source_of(std::string_view mode, const Stretch& s, std::int64_t i) {
  const auto x = static_cast<float>(i);
  const auto last = static_cast<float>(s.from - 1);
  if (mode == "asymmetric") return x / s.scale;
  if (mode == "align_corners") return s.to == 1 ? 0 : x * last / (s.length - 1);
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5f) / s.scale;
  if (mode == "tf_crop_and_resize") {
    return s.to == 1 ? 0.5f * (s.start + s.end) * last : s.start * last + x * (s.end - s.start) * last / (s.length - 1);
  }
  if (mode == "pytorch_half_pixel" && s.to == 1) return 0;
  if (mode != "half_pixel_symmetric") return (x + 0.5f) / s.scale - 0.5f;
  const float offset = (last + 1) / 2 * (1 - static_cast<float>(s.to) / (s.scale * (last + 1)));
  return static_cast<float>(offset + (x + 0.5) / s.scale - 0.5);
}

Expr nearest(const Call& call, Expr x, std::int64_t axis, const Stretch& stretch, const std::vector<double>& sources) {
  std::string_view rule = call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (call.opset() < 11) rule = stretch.scale < 1 ? "ceil" : "floor";
  Ints positions;
  for (const double source : sources) {
    // As in ONNX Runtime, a coordinate within float rounding error of a tie counts as a tie.
    const double half = rule.starts_with("round") ? 0.5 + 1e-6 : 0;
    const bool upwards = rule == "ceil" || rule == "round_prefer_floor";
    const double position = upwards ? std::ceil(source - half) : std::floor(source + half);
    positions.push_back(std::clamp<std::int64_t>(static_cast<std::int64_t>(position), 0, stretch.from - 1));
  }
  return pick(call, x, axis, positions);
}

double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? ((distance - 5) * distance + 8) * distance * a - 4 * a : 0;
}

Expr interpolate(const Call& call, Expr x, std::int64_t axis, const Stretch& stretch,
                 const std::vector<double>& sources, bool cubic) {
  const double sharpness = call.flag("antialias") ? std::min<double>(stretch.scale, 1) : 1;
  const double radius = std::ceil((cubic ? 2 : 1) / sharpness);
  require_within(2 * radius * static_cast<double>(stretch.to + 1), kMaxTable, "interpolation weights");
  const auto taps = static_cast<std::int64_t>(2 * radius);
  const double a = call.number("cubic_coeff_a", -0.75);
  const bool inside_only = call.flag("exclude_outside");
  Ints positions;
  std::vector<double> weights;
  for (const double source : sources) {
    const std::int64_t first = static_cast<std::int64_t>(std::floor(source)) + 1 - taps / 2;
    double total = 0;
    for (std::int64_t position = first; position < first + taps; ++position) {
      const double distance = std::abs(static_cast<double>(position) - source) * sharpness;
      positions.push_back(std::clamp<std::int64_t>(position, 0, stretch.from - 1));
      const double weight = cubic ? cubic_weight(distance, a) : std::max(1 - distance, 0.0);
      total += weights.emplace_back(inside_only && positions.back() != position ? 0 : weight);
    }
    for (double& weight : std::span{weights}.last(taps)) weight /= total;
  }
  const Expr position_table = call.table(positions).reshape({stretch.to, taps});
  const Expr weight_table =
      call.table(weights, x.type()).reshape({stretch.to, taps}).unsqueeze(-1, x.rank() - 1 - axis);
  if (taps > 4) return product_term(x.gather(axis, position_table), weight_table).sum({axis + 1}).at(axis + 1, 0);
  // Up to 4 taps are added elementwise, which fuses with the neighbouring operations.
  const auto term = [&](std::int64_t tap) {
    return product_term(x.gather(axis, position_table.at(1, tap)), weight_table.at(1, tap));
  };
  Expr sum = term(0);
  for (std::int64_t tap = 1; tap < taps; ++tap) sum = term(tap) + sum;
  return sum;
}

/// Casts the result back to the input's type. As in ONNX Runtime, integers are truncated, except with antialiasing,
/// where they are rounded.
Expr as_given(const Call& call, Expr x) {
  const ElementType type = call[0].type();
  if (x.type() == type || is_float(type)) return x.cast(type);
  if (call.flag("antialias")) return x.apply(Function::round).cast(type);
  // Nudge the value up first. Weights that sum to slightly under 1 must not turn a constant 30 into 29.
  return (x * (1 + (x.type() == ElementType::float32 ? 0x1p-21 : 0x1p-50))).cast(type);
}

Expr resize(const Call& call) {
  const std::string_view method = call.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  const std::string_view mode =
      call.opset() < 11 ? "asymmetric"
                        : call.choice("coordinate_transformation_mode",
                                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const bool crops = mode == "tf_crop_and_resize";
  std::vector<Stretch> stretches = stretches_of(call, crops);
  // As in ONNX Runtime, the input is returned unchanged if the scales are too close to 1 to change any extent.
  if (!crops && std::ranges::all_of(stretches, [](const Stretch& each) { return each.from == each.to; }))
    return call[0];
  // Work channels-last on what looks like a feature map, since the convolutions around it use that layout.
  const bool moves = call[0].rank() > 2 && stretches[1].from >= 8 && stretches[1].from == stretches[1].to;
  if (moves) std::rotate(stretches.begin() + 1, stretches.begin() + 2, stretches.end());
  Expr x = moves ? call[0].move_axis(1, -1) : call[0];
  if (method != "nearest") x = bytes_of(x.type()) <= 2 ? x.cast(ElementType::float32) : x.real();
  std::optional<Expr> outside;
  for (const std::int64_t axis : x.axes_from(0)) {
    const Stretch& stretch = stretches[axis];
    if (stretch.scale == 1 && stretch.start == 0 && stretch.end == 1) continue;
    std::vector<double> sources;
    Ints beyond;
    for (std::int64_t i = 0; i < stretch.to; ++i) {
      const double source = source_of(mode, stretch, i);
      const auto last = static_cast<double>(stretch.from - 1);
      beyond.push_back(!crops || (source >= 0 && source <= last) ? 0 : 1);
      sources.push_back(beyond.back() != 0 ? 0 : source);
    }
    x = method == "nearest" ? nearest(call, x, axis, stretch, sources)
                            : interpolate(call, x, axis, stretch, sources, method == "cubic");
    if (!crops) continue;
    const Expr flags = call.table(beyond).cast(ElementType::boolean).unsqueeze(-1, x.rank() - 1 - axis);
    outside = outside ? *outside | flags : flags;
  }
  if (outside) x = select(*outside, call.number("extrapolation_value", 0), x);
  x = as_given(call, x);
  return moves ? x.move_axis(-1, 1) : x;
}

}  // namespace

Family resize_operators() {
  static constexpr Operator kOperators[] = {
      {"Resize", 10, kNumbers, 4, resize},
      {"Upsample", {7, 9}, kOldNumbers, 2, resize},
  };
  return kOperators;
}

}  // namespace reprise::ops
