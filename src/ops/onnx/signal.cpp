// Windows, the mel matrix, DFT and STFT.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/common/fourier.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

std::int64_t length_in(const Call& call, std::size_t input) {
  const std::int64_t length = call.known_integer(call[input]);
  if (length < 1) invalid("input {} is {}, but must be positive", input, length);
  require_within(length, kMaxTable, "elements");
  return length;
}

Expr cosine_window(const Call& call, double a0, double a1, double a2) {
  const std::int64_t size = length_in(call, 0);
  const auto period = static_cast<double>(call.flag("periodic", true) ? size : size - 1);
  std::vector<double> values;
  for (std::int64_t i = 0; i < size; ++i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    values.push_back(a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle));
  }
  return call.table(values, call.type("output_datatype", ElementType::float32));
}

Expr hamming_window(const Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.number("alpha", 0.54), call.number("beta", 0.46), 0);
}

Expr mel_matrix(const Call& call) {
  const std::int64_t bands = length_in(call, 0);
  const std::int64_t length = length_in(call, 1);
  const auto rate = static_cast<double>(length_in(call, 2));
  const auto mel = [&](std::size_t input) {
    return 2595 * std::log10(1 + call.known_numbers(call[input].reshape({}))[0] / 700);
  };
  const double lowest = mel(3);
  const double step = (mel(4) - lowest) / static_cast<double>(bands + 2);
  std::vector<double> edges;
  for (std::int64_t i = 0; i < bands + 2; ++i) {
    const double hertz = 700 * (std::pow(10, (lowest + static_cast<double>(i) * step) / 2595) - 1);
    edges.push_back(std::floor(static_cast<double>(length + 1) * hertz / rate));
  }
  const auto edge = [&](std::int64_t first) { return call.table(edges, ElementType::float64).slice(0, first, bands); };
  const Expr bin = call.iota(length / 2 + 1).cast(ElementType::float64).unsqueeze(1);
  const Expr slope =
      select(bin < edge(1), (bin - edge(0)) / (edge(1) - edge(0)), (edge(2) - bin) / (edge(2) - edge(1)));
  return select(equal(bin, edge(1)), 1, max(slope, 0)).cast(call.type("output_datatype", ElementType::float32));
}

Expr dft(const Call& call) {
  const std::int64_t axis =
      call[0].axis(call.has(2) ? call.known_integer(call[2]) : call.integer("axis", call.opset() < 20 ? 1 : -2));
  if (axis == call[0].rank() - 1) invalid("the last axis holds real and imaginary parts, and cannot be transformed");
  const bool inverse = call.flag("inverse");
  const bool one_sided = call.flag("onesided");
  const Dim extent = call[0].extent(axis);
  const std::int64_t length =
      call.has(1) ? length_in(call, 1) : (inverse && one_sided ? 2 * (extent - 1) : extent).pin();
  return fourier_transform(call, call[0].move_axis(axis, -2), length, inverse, one_sided)
      .cast(call[0].type())
      .move_axis(-2, axis);
}

Expr stft(const Call& call) {
  const Expr x = call[0].rank() == 2 ? call[0].unsqueeze(2) : call.ranked(0, 3);
  const std::int64_t step = length_in(call, 1);
  const std::int64_t length = call.has(3) ? length_in(call, 3) : (call.has(2) ? call[2].size() : x.extent(1)).pin();
  if (length > x.extent(1)) invalid("a frame of {} samples is longer than the signal of {}", length, x.extent(1));
  const Dims strides = dense_strides(x.shape());
  Expr frames = x.view({x.extent(0), floor_div(x.extent(1) - length, step) + 1, length, x.extent(2)},
                       {strides[0], std::min(step, x.extent(1).most()) * strides[1], strides[1], 1})
                    .wide();
  if (call.has(2)) frames = frames * call[2].wide().reshape({length, 1});
  return fourier_transform(call, frames, length, false, call.flag("onesided", true)).cast(x.type());
}

}  // namespace

Family signal_operators() {
  static constexpr Operator kOperators[] = {
      {"BlackmanWindow", 17, kFloats, 1, [](const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }},
      {"DFT", 17, kFloats, 3, dft},
      {"HammingWindow", 17, kFloats, 1, hamming_window},
      {"HannWindow", 17, kFloats, 1, [](const Call& call) { return cosine_window(call, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", 17, kFloats, 5, mel_matrix},
      {"STFT", 17, kFloats, 4, stft},
  };
  return kOperators;
}

}  // namespace reprise::ops
