#include "ir/library/fourier.hpp"

#include <complex>
#include <numbers>

#include "ir/host_math.hpp"

namespace reprise::ir {
namespace {

using Complex = std::complex<double>;

/// Fills `out` with the transform of every `stride`th element from `in` on, by decimation in time.
void transform(const Complex* in, std::size_t stride, const std::vector<Complex>& roots, std::span<Complex> out) {
  const std::size_t length = out.size();
  if (length == 1) {
    out[0] = *in;
    return;
  }
  std::size_t factor = 2;
  while (length % factor != 0) ++factor;
  const std::size_t rest = length / factor;
  for (std::size_t i = 0; i < factor; ++i)
    transform(in + i * stride, stride * factor, roots, out.subspan(i * rest, rest));
  const std::vector<Complex> parts{out.begin(), out.end()};
  for (std::size_t bin = 0; bin < length; ++bin) {
    out[bin] = parts[bin % rest];
    for (std::size_t i = 1; i < factor; ++i)
      out[bin] += parts[i * rest + bin % rest] * roots[i * bin % length * stride];
  }
}

Tensor evaluate_fourier(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  const Tensor signals = host::cast(operands[0], ElementType::float64);
  const std::int64_t length = signals.shape()[1];
  const double step = (node.parameters[0].fixed() != 0 ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  std::vector<Complex> roots(length);
  for (std::int64_t i = 0; i < length; ++i) roots[i] = std::polar(1.0, step * static_cast<double>(i));
  Tensor result{ElementType::float64, shape};
  const double* from = signals.values<double>().data();
  double* to = result.mutable_values<double>().data();
  std::vector<Complex> signal(length);
  std::vector<Complex> spectrum(length);
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    for (std::int64_t i = 0; i < length; ++i, from += 2) signal[i] = {from[0], from[1]};
    transform(signal.data(), 1, roots, spectrum);
    for (const Complex bin : std::span{spectrum}.first(shape[1])) {
      *to++ = bin.real();
      if (shape[2] == 2) *to++ = bin.imag();
    }
  }
  return host::cast(result, node.type);
}

}  // namespace

std::vector<std::int64_t> fourier_radices(std::int64_t length) {
  std::vector<std::int64_t> radices;
  // The largest go first, since the first pass needs no twiddle factors.
  for (const std::int64_t radix : {13, 11, 7, 5, 4, 3, 2}) {
    for (; length > 1 && length % radix == 0; length /= radix) radices.push_back(radix);
  }
  if (length > 1) radices.clear();
  return radices;
}

const LibraryOp kFourier{"fourier", evaluate_fourier};

}  // namespace reprise::ir
