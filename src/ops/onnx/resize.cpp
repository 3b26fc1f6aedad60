// Resize, an axis at a time, from tables of positions and weights.
#include <algorithm>
#include <cmath>

#include "ops/common/indexing.hpp"
#include "ops/families.hpp"
#include "ops/onnx/stretch.hpp"

namespace reprise::ops {
namespace {

/// Where in the input each element of the output lies, as float32.
Expr sources_of(const Call& call, std::string_view mode, const Stretch& s) {
  const Expr x = call.iota(s.to).cast(ElementType::float32);
  const Expr last = x.scalar(s.from - 1);
  const auto unless_single = [&](Expr sources, const Term& single) {
    return select(equal(x.scalar(s.to), 1), single, sources);
  };
  if (mode == "asymmetric") return x / s.scale;
  if (mode == "align_corners") return unless_single(x * last / (s.length - 1), 0);
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5) / s.scale;
  if (mode == "tf_crop_and_resize") {
    return unless_single(s.start * last + x * (s.end - s.start) * last / (s.length - 1),
                         0.5f * (s.start + s.end) * last);
  }
  if (mode == "half_pixel") return (x + 0.5) / s.scale - 0.5;
  if (mode == "pytorch_half_pixel") return unless_single((x + 0.5) / s.scale - 0.5, 0);
  const auto precise = [](Expr value) { return value.cast(ElementType::float64); };
  const Expr offset = (last + 1) / 2 * (1 - x.scalar(s.to) / (s.scale * (last + 1)));
  return (precise(offset) + (precise(x) + 0.5) / precise(s.scale) - 0.5).cast(ElementType::float32);
}

/// If `rule` takes element i / k of the input for each element i of the output, returns k.
std::optional<std::int64_t> repeats_of(const Call& call, std::string_view mode, std::string_view rule,
                                       const Stretch& stretch) {
  // Within these limits, no rounding error in a coordinate can change the neighbour that is chosen.
  constexpr double kMostRepeats = 1 << 16;
  constexpr std::int64_t kLongest = 1 << 21;
  if (!stretch.scale.is_constant()) return std::nullopt;
  const double scale = call.known_numbers(stretch.scale)[0];
  const bool is_centred = mode == "half_pixel" || mode == "pytorch_half_pixel" || mode == "half_pixel_symmetric";
  const bool repeats = (is_centred && rule.starts_with("round")) ||
                       ((mode == "asymmetric" || mode == "tf_half_pixel_for_nn") && rule == "floor") ||
                       (mode == "asymmetric" && rule == "round_prefer_floor" && scale == 2);
  if (!repeats || scale < 1 || scale != std::floor(scale) || scale > kMostRepeats || stretch.to > kLongest)
    return std::nullopt;
  return static_cast<std::int64_t>(scale);
}

Expr nearest(const Call& call, Expr x, std::int64_t axis, std::string_view mode, const Stretch& stretch, Expr sources) {
  std::string_view rule = call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (call.opset() < 11) rule = compare_with(call, stretch.scale, 1) < 0 ? "ceil" : "floor";
  if (const auto repeats = repeats_of(call, mode, rule, stretch)) return repeat_each(x, axis, *repeats);
  // As in ONNX Runtime, a coordinate within float rounding error of a tie counts as a tie.
  const double half = rule.starts_with("round") ? 0.5 + 1e-6 : 0;
  const bool upwards = rule == "ceil" || rule == "round_prefer_floor";
  const Expr rounded = upwards ? (sources - half).apply(Function::ceil) : (sources + half).apply(Function::floor);
  const Expr positions = clamp(rounded.cast(ElementType::int64), 0, stretch.from - 1);
  return positions.is_constant() ? pick(call, x, axis, call.known_integers(positions)) : x.gather(axis, positions);
}

Expr cubic_weight(Expr distance, double a) {
  const Expr near = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  const Expr far = ((distance - 5) * distance + 8) * distance * a - 4 * a;
  return select(distance <= 1, near, select(distance < 2, far, 0));
}

Expr interpolate(const Call& call, Expr x, std::int64_t axis, const Stretch& stretch, Expr sources, bool cubic) {
  const Expr sharpness = call.flag("antialias") ? min(stretch.scale.cast(sources.type()), 1) : sources.scalar(1);
  const Expr reach = ((cubic ? 2 : 1) / sharpness).apply(Function::ceil);
  const Dim radius = call.known_dim(min(reach, kMaxTable).cast(ElementType::int64));
  const Dim taps = 2 * radius;
  require_within(taps * (stretch.to + 1), kMaxTable, "interpolation weights");
  // Up to 4 taps are added elementwise, which fuses with the neighbouring operations.
  const auto total = [&](Expr terms, std::int64_t along) { return terms.sum({along}).at(along, 0); };
  const auto unrolled = [&](const auto& term) {
    Expr sum = term(0);
    for (std::int64_t tap = 1; tap < taps.pin(); ++tap) sum = term(tap) + sum;
    return sum;
  };
  const Expr first = sources.apply(Function::floor).cast(ElementType::int64) + (1 - radius);
  const Expr wanted = first.unsqueeze(1) + call.iota(taps <= 4 ? taps.pin() : taps);
  const Expr inside = clamp(wanted, 0, stretch.from - 1);
  const Expr distance = abs(wanted.cast(sources.type()) - sources.unsqueeze(1)) * sharpness;
  Expr raw = cubic ? cubic_weight(distance, call.number("cubic_coeff_a", -0.75)) : max(1 - distance, 0);
  if (call.flag("exclude_outside")) raw = select(equal(inside, wanted), raw, 0);
  const Expr norm = taps > 4 ? total(raw, 1) : unrolled([&](std::int64_t tap) { return raw.at(1, tap); });
  const Expr positions = tabulated(call, inside);
  const Expr weights = tabulated(call, (raw / norm.unsqueeze(1)).cast(x.type())).unsqueeze(-1, x.rank() - 1 - axis);
  if (taps > 4) return total(product_term(x.gather(axis, positions), weights), axis + 1);
  return unrolled(
      [&](std::int64_t tap) { return product_term(x.gather(axis, positions.at(1, tap)), weights.at(1, tap)); });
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
  const bool moves = call[0].rank() > 2 && stretches[1].from.is_fixed() && stretches[1].from >= 8 &&
                     stretches[1].from == stretches[1].to;
  if (moves) std::rotate(stretches.begin() + 1, stretches.begin() + 2, stretches.end());
  Expr x = moves ? call[0].move_axis(1, -1) : call[0];
  if (method != "nearest") x = bytes_of(x.type()) <= 2 ? x.cast(ElementType::float32) : x.real();
  std::optional<Expr> outside;
  for (const std::int64_t axis : x.axes_from(0)) {
    const Stretch& stretch = stretches[axis];
    if (stretch.is_unscaled && stretch.start == 0 && stretch.end == 1) continue;
    Expr sources = sources_of(call, mode, stretch).cast(ElementType::float64);
    if (crops) {
      const Expr beyond = tabulated(call, ~((sources >= 0) & (sources <= stretch.from - 1)));
      sources = select(beyond, 0, sources);
      const Expr flags = beyond.unsqueeze(-1, x.rank() - 1 - axis);
      outside = outside ? *outside | flags : flags;
    }
    x = method == "nearest" ? nearest(call, x, axis, mode, stretch, sources)
                            : interpolate(call, x, axis, stretch, sources, method == "cubic");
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
