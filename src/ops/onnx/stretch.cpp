#include "ops/onnx/stretch.hpp"

#include <cmath>

#include "ops/common/provenance.hpp"

namespace reprise::ops {
namespace {

constexpr std::string_view kResizedElements = "elements along a resized axis";

bool is_given(const Call& call, std::size_t input) { return call.has(input) && call[input].size() > 0; }

/// The scales, as float32 scalars. They are constants, unless the model computes them from extents, as exporters do
/// where an operator set has no sizes.
Results scales_of(const Call& call) {
  const std::size_t input = call.opset() < 11 ? 1 : 2;
  const std::vector<float> stated = call.numbers("scales");
  std::vector<double> numbers{stated.begin(), stated.end()};
  Results scales;
  if (stated.empty() && is_given(call, input) && follows_shapes(call[input])) {
    const Expr list = call[input].reshape({call[input].size()}).cast(ElementType::float32);
    for (std::int64_t i = 0; i < list.size().pin(); ++i) scales.push_back(list.at(0, i));
  } else if (stated.empty() && is_given(call, input)) {
    numbers = call.known_numbers(call[input]);
  }
  for (const double number : numbers) scales.push_back(call.full(ElementType::float32, {}, number));
  return scales;
}

/// `extent` times `scale`, rounded down, as a formula. There is one if float32 computes the product exactly, as for
/// scales such as 300, 0.5 and 1.25.
std::optional<Dim> exact_product(const Dim& extent, double scale) {
  constexpr std::int64_t kExactInFloat = 1 << 24;
  for (std::int64_t denominator = 1; denominator <= 1 << 8; denominator *= 2) {
    const double numerator = scale * static_cast<double>(denominator);
    if (numerator > kExactInFloat || numerator != std::floor(numerator)) continue;
    const auto factor = static_cast<std::int64_t>(numerator);
    return extent <= kExactInFloat / factor ? std::optional{floor_div(extent * factor, denominator)} : std::nullopt;
  }
  return std::nullopt;
}

void stretch_by(const Call& call, Stretch& stretch, Expr scale, bool rounds) {
  if (compare_with(call, scale, 0) <= 0) invalid("the scale {} is not positive", call.known_numbers(scale)[0]);
  stretch.scale = scale;
  stretch.is_unscaled = compare_with(call, scale, 1) == 0;
  stretch.length = scale * stretch.from;
  std::optional<Dim> to;
  if (stretch.is_unscaled) {
    to = stretch.from;
  } else if (scale.is_constant() && !rounds) {
    to = exact_product(stretch.from, call.known_numbers(scale)[0]);
  }
  const Expr length = rounds ? stretch.length.cast(ElementType::float64) + 0.5 : stretch.length;
  stretch.to = to ? *to : call.known_dim(length.cast(ElementType::int64));
  require_within(stretch.to, kMaxTable, kResizedElements);
}

void stretch_to(Stretch& stretch, const Dim& size) {
  if (size < 0 || (stretch.from == 0 && size > 0)) invalid("cannot resize {} elements to {}", stretch.from, size);
  require_within(size, kMaxTable, kResizedElements);
  if (size == stretch.from) return;
  stretch.to = size;
  stretch.is_unscaled = false;
  stretch.length = stretch.scale.scalar(size);
  const std::optional<ir::Size> times = size.size().divided_by(stretch.from.size());
  stretch.scale =
      times && times->is_fixed() ? stretch.scale.scalar(Dim{times->fixed()}) : stretch.length / stretch.from;
}

}  // namespace

int compare_with(const Call& call, Expr x, double number) {
  return static_cast<int>(call.known_dim(((x - number).apply(Function::sign) + 1).cast(ElementType::int64)).pin()) - 1;
}

std::vector<Stretch> stretches_of(const Call& call, bool crops) {
  const Expr x = call[0];
  const Axes axes = x.axes(call.integers("axes", x.axes_from(0)));
  const Results scales = scales_of(call);
  const Dims sizes = is_given(call, 3) ? call.known_dims(call[3].cast(ElementType::int64)) : Dims{};
  const std::vector<double> region = crops && is_given(call, 1) ? call.known_numbers(call[1]) : std::vector<double>{};
  if (scales.size() + sizes.size() != axes.size() || (!scales.empty() && !sizes.empty()) ||
      (crops && region.size() != 2 * axes.size())) {
    invalid("it needs either a scale or a size for each of {} axes{}", axes.size(), crops ? ", and their region" : "");
  }
  const Expr one = call.full(ElementType::float32, {}, 1);
  std::vector<Stretch> all;
  for (const Dim& extent : x.shape()) all.push_back({extent, extent, one, one.scalar(extent)});
  const std::string_view policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::optional<Expr> common;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = all[axes[i]];
    if (crops) stretch.start = static_cast<float>(region[i]);
    if (crops) stretch.end = static_cast<float>(region[axes.size() + i]);
    if (sizes.empty()) {
      stretch_by(call, stretch, scales[i], false);
      continue;
    }
    stretch_to(stretch, sizes[i]);
    if (policy == "stretch") continue;
    common =
        binary(policy == "not_larger" ? Function::min : Function::max, common.value_or(stretch.scale), stretch.scale);
  }
  for (const std::int64_t axis : axes) {
    if (common) stretch_by(call, all[axis], *common, true);
  }
  return all;
}

}  // namespace reprise::ops
