// Chooses how to compute a Fourier transform, by its length.
#include "ops/common/fourier.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ir/library/fourier.hpp"
#include "ops/common/matmul.hpp"

namespace reprise::ops {
namespace {

/// The part of a transform of complex signals [B, n, 2] to compute: its first `bins` bins. `parts` is 1 for the real
/// parts only.
struct Wanted {
  std::int64_t bins;
  std::int64_t parts = 2;
  bool inverse = false;
};

/// [count, 2]: exp(2 pi i turns(k) / period) for each k. Quarter turns are exact.
template <class Turns>
Expr roots(const Call& call, ElementType type, std::int64_t count, std::int64_t period, const Turns& turns) {
  std::vector<double> table;
  table.reserve(2 * count);
  for (std::int64_t k = 0; k < count; ++k) {
    const std::int64_t turn = (turns(k) % period + period) % period;
    const double angle = 2 * std::numbers::pi * static_cast<double>(turn) / static_cast<double>(period);
    table.push_back(4 * turn == period || 4 * turn == 3 * period ? 0 : std::cos(angle));
    table.push_back(2 * turn == period ? 0 : std::sin(angle));
  }
  return call.table(table, type).reshape({count, 2});
}

/// Multiplies complex numbers, whose real and imaginary parts lie along the last axis.
Expr times(const Call& call, Expr a, Expr b) {
  return multiply_add(a, b.slice(-1, 0, 1), a.flip(-1) * (b.slice(-1, 1, 1) * call.table({-1, 1}, b.type())));
}

Expr cut(Expr spectra, const Wanted& wanted) { return spectra.slice(1, 0, wanted.bins).slice(2, 0, wanted.parts); }

Expr fast(const Call& call, Expr x, const Wanted& wanted);

Expr in_one_kernel(const Call& call, Expr x, const Wanted& wanted) {
  const std::int64_t length = x.extent(1).pin();
  const Expr table = roots(call, x.type(), length, length, [](std::int64_t k) { return -k; });
  return {x.builder(), x.builder().library_op(ir::kFourier, x.type(), {x.extent(0).size(), wanted.bins, wanted.parts},
                                              {x.value(), table.value()}, {wanted.inverse ? 1 : 0})};
}

/// The four-step FFT, for signals too long for one kernel: view each as a matrix, transform its columns, multiply by
/// twiddle factors, and transform its rows.
Expr in_two_stages(const Call& call, Expr x, const Wanted& wanted) {
  const std::int64_t length = x.extent(1).pin();
  auto rows = static_cast<std::int64_t>(std::sqrt(length));
  while (length % rows != 0) --rows;
  const std::int64_t columns = length / rows;
  const auto along_first = [&](Expr matrices) {
    const Expr signals = matrices.move_axis(1, 2);
    return fast(call, signals.merge(0, 2), {signals.extent(2).pin(), 2, wanted.inverse}).reshape(signals.shape());
  };
  const Expr twiddles = roots(call, x.type(), length, length,
                              [&](std::int64_t k) { return (wanted.inverse ? 1 : -1) * (k / rows) * (k % rows); });
  x = times(call, along_first(x.split(1, {rows, columns})), twiddles.split(0, {columns, rows}));
  return cut(along_first(x).move_axis(1, 2).merge(1, 3), wanted);
}

/// Bluestein's method, for a length with a large prime factor: a convolution with a chirp, by longer transforms.
Expr by_convolution(const Call& call, Expr x, const Wanted& wanted) {
  const std::int64_t length = x.extent(1).pin();
  const std::int64_t needed = length + wanted.bins - 1;
  auto padded = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(needed));
  if (padded / 4 * 3 >= needed) padded = padded / 4 * 3;
  const auto chirp = [&](ElementType type, std::int64_t sign) {
    return roots(call, type, length, 2 * length,
                 [&](std::int64_t k) { return (wanted.inverse ? sign : -sign) * k * k; });
  };
  // The filter's spectrum is a constant, so the host computes it once.
  const Expr taps = chirp(ElementType::float64, -1);
  const Expr filter = concat(
      {taps.slice(0, 0, wanted.bins).pad_axis(0, 0, padded - needed, 0), taps.slice(0, 1, length - 1).flip(0)}, 0);
  const Expr response = (fast(call, filter.unsqueeze(0), {padded}) / padded).cast(x.type());
  const Expr factors = chirp(x.type(), 1);
  const Expr spectra = fast(call, times(call, x, factors).pad_axis(1, 0, padded - length, 0), {padded});
  const Expr convolved = fast(call, times(call, spectra, response), {wanted.bins, 2, true});
  return cut(times(call, convolved, factors.slice(0, 0, wanted.bins)), wanted);
}

Expr fast(const Call& call, Expr x, const Wanted& wanted) {
  const std::int64_t length = x.extent(1).pin();
  if (ir::fourier_radices(length).empty()) return by_convolution(call, x, wanted);
  return length <= ir::longest_fourier(x.type()) ? in_one_kernel(call, x, wanted) : in_two_stages(call, x, wanted);
}

/// The DFT as a matmul with a constant matrix. `x` is [B, samples, 1 or 2], and need not be padded or complex.
/// `weights` scales each sample.
Expr by_matmul(const Call& call, Expr x, std::int64_t length, const Wanted& wanted, Expr weights) {
  const std::int64_t samples = x.extent(1).pin();
  const Expr powers = roots(call, x.type(), wanted.bins * samples, length, [&](std::int64_t k) {
                        return (wanted.inverse ? 1 : -1) * (k / samples) * (k % samples);
                      }).split(0, {wanted.bins, samples});
  const Expr matrix = stack({powers * call.table({1, -1}, x.type()), powers.flip(-1)}, 1) * weights;
  const Expr used = matrix.slice(1, 0, wanted.parts).slice(3, 0, x.extent(2)).merge(2, 4).merge(0, 2);
  return matmul(x.merge(1, 3), used.transpose({1, 0})).split(1, {wanted.bins, wanted.parts});
}

}  // namespace

Expr fourier_transform(const Call& call, Expr x, std::int64_t length, bool inverse, bool one_sided) {
  if (!is_float(x.type()) || (x.extent(-1) != 1 && x.extent(-1) != 2))
    invalid("a signal must be floats with a last axis of 1 or 2");
  if (length < 1) invalid("the length of the transform is {}", length);
  require_within(length, kMaxTable, "elements in a transform");
  const bool to_real = inverse && one_sided;
  const std::int64_t used = to_real ? length / 2 + 1 : length;
  // A signal of open length is padded with zeros, so that one transform serves the whole bucket.
  const std::int64_t samples = min(x.extent(-2), used).most();
  const Wanted wanted{one_sided && !inverse ? length / 2 + 1 : length, to_real ? 1 : 2, inverse};
  const Dims shape = join(x.extents(0, x.rank() - 2), {wanted.bins, wanted.parts});
  x = x.slice(-2, 0, min(x.extent(-2), samples));
  x = x.pad_axis(-2, 0, samples - x.extent(-2), 0).merge(0, x.rank() - 2).wide();
  if (x.size() == 0) return call.full(x.type(), shape, 0);

  Expr weights = x.scalar(inverse ? 1 / static_cast<double>(length) : 1);
  // The inner bins of a one-sided spectrum count twice, for their missing mirror images.
  if (to_real) weights = select((x.positions(1) > 0) & (x.positions(1) * 2 < length), weights * 2, weights);
  // A matmul is faster for short signals, which would leave most of an FFT block idle. Its range is wider where the FFT
  // would need Bluestein's method, which takes three kernels of about four times the work each.
  const std::int64_t longest_matmul = ir::fourier_radices(length).empty() ? 512 : 64;
  if (length <= longest_matmul) return by_matmul(call, x, length, wanted, weights).reshape(shape);
  if (inverse) x = x * weights;
  return fast(call, x.pad({0, 0, 0}, {0, length - samples, 2 - x.extent(2)}, 0), wanted).reshape(shape);
}

}  // namespace reprise::ops
