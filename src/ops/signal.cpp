// Windows, the mel matrix, and Fourier transforms as products with a matrix that the host makes.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/formulas.hpp"
#include "ops/operators.hpp"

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

/// Transforms signals [..., samples, 1 or 2], cut or padded to `length`, into [..., bins, 1 or 2].
Expr transform(const Call& call, Expr x, std::int64_t length, bool inverse, bool one_sided) {
  const std::int64_t parts = x.extent(-1);
  if (!is_float(x.type()) || (parts != 1 && parts != 2)) invalid("a signal must be floats with a last axis of 1 or 2");
  if (length < 1) invalid("the length of the transform is {}", length);
  const bool to_real = inverse && one_sided;
  const std::int64_t samples = std::min(x.extent(-2), to_real ? length / 2 + 1 : length);
  const std::int64_t bins = one_sided && !inverse ? length / 2 + 1 : length;
  const std::int64_t result_parts = to_real ? 1 : 2;
  require_within(length, kMaxTable, "elements in a transform");
  require_within(samples * parts * bins * result_parts, 2 * kMaxTable, "coefficients of a Fourier matrix");
  std::vector<double> cosines;
  std::vector<double> sines;
  for (std::int64_t i = 0; i < length; ++i) {
    const double angle = (inverse ? kTurn : -kTurn) * static_cast<double>(i) / static_cast<double>(length);
    cosines.push_back(4 * i == length || 4 * i == 3 * length ? 0 : std::cos(angle));
    sines.push_back(2 * i == length ? 0 : std::sin(angle));
  }
  std::vector<double> matrix;
  for (std::int64_t row = 0; row < bins * result_parts; ++row) {
    for (std::int64_t j = 0; j < samples; ++j) {
      // A one-sided spectrum's inner bins stand for their mirror images too.
      const double scale = !inverse ? 1 : (to_real && j > 0 && 2 * j != length ? 2 : 1) / static_cast<double>(length);
      const std::int64_t turn = row / result_parts * j % length;
      const bool imaginary = row % result_parts == 1;
      matrix.push_back(scale * (imaginary ? sines[turn] : cosines[turn]));
      if (parts == 2) matrix.push_back(scale * (imaginary ? cosines[turn] : -sines[turn]));
    }
  }
  const Expr signals = x.slice(-2, 0, samples).merge(x.rank() - 2, x.rank()).wide();
  const Expr weights = call.table(matrix, signals.type()).reshape({bins * result_parts, samples * parts});
  return matmul(signals, weights.transpose({1, 0})).split(-1, {bins, result_parts});
}

Expr dft(const Call& call) {
  const std::int64_t axis =
      call[0].axis(call.has(2) ? call.known_integer(call[2]) : call.integer("axis", call.opset() < 20 ? 1 : -2));
  if (axis == call[0].rank() - 1) invalid("the last axis holds real and imaginary parts, and cannot be transformed");
  const bool inverse = call.flag("inverse");
  const bool one_sided = call.flag("onesided");
  const std::int64_t extent = call[0].extent(axis);
  const std::int64_t length = call.has(1) ? length_in(call, 1) : inverse && one_sided ? 2 * (extent - 1) : extent;
  return transform(call, call[0].move_axis(axis, -2), length, inverse, one_sided)
      .cast(call[0].type())
      .move_axis(-2, axis);
}

Expr stft(const Call& call) {
  const Expr x = call[0].rank() == 2 ? call[0].unsqueeze(2) : call.ranked(0, 3);
  const std::int64_t step = length_in(call, 1);
  const std::int64_t length = call.has(3) ? length_in(call, 3) : call.has(2) ? call[2].size() : x.extent(1);
  if (length > x.extent(1)) invalid("a frame of {} samples is longer than the signal of {}", length, x.extent(1));
  const Shape strides = dense_strides(x.shape());
  Expr frames = x.view({x.extent(0), (x.extent(1) - length) / step + 1, length, x.extent(2)},
                       {strides[0], step * strides[1], strides[1], 1})
                    .wide();
  if (call.has(2)) frames = frames * call[2].wide().reshape({length, 1});
  return transform(call, frames, length, false, call.flag("onesided", true)).cast(x.type());
}

constexpr Operator kOperators[] = {
    {"BlackmanWindow", 1, [](const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }},
    {"DFT", 3, dft},
    {"HammingWindow", 1, hamming_window},
    {"HannWindow", 1, [](const Call& call) { return cosine_window(call, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 5, mel_matrix},
    {"STFT", 4, stft},
};

}  // namespace

Family signal_operators() { return kOperators; }

}  // namespace reprise::ops
