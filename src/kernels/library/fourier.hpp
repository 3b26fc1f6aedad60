#pragma once

#include "kernels/core/scalar.hpp"

// Stockham's fast Fourier transform. One block takes a signal, which stays in shared memory between the passes.
namespace rp {

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T real;
  T imaginary;

  RP_DEVICE Complex operator+(Complex other) const { return {real + other.real, imaginary + other.imaginary}; }
  RP_DEVICE Complex operator-(Complex other) const { return {real - other.real, imaginary - other.imaginary}; }
  RP_DEVICE Complex plus_product(Complex other, T factor) const {
    return {fma(other.real, factor, real), fma(other.imaginary, factor, imaginary)};
  }
  RP_DEVICE Complex operator*(Complex other) const {
    return {fma(real, other.real, -imaginary * other.imaginary), fma(real, other.imaginary, imaginary * other.real)};
  }
  RP_DEVICE Complex times_i() const { return {-imaginary, real}; }
};

/// Transforms `x` in place. `roots` are the first powers of exp(-2 pi i / kRadix), which only odd radices need.
template <class T, int kRadix>
RP_DEVICE void butterfly(Complex<T> (&x)[kRadix], const Complex<T> (&roots)[kRadix / 2 + 1]) {
  if constexpr (kRadix == 2) {
    const Complex<T> difference = x[0] - x[1];
    x[0] = x[0] + x[1];
    x[1] = difference;
  } else if constexpr (kRadix == 4) {
    const Complex<T> even[] = {x[0] + x[2], x[0] - x[2]};
    const Complex<T> odd[] = {x[1] + x[3], (x[3] - x[1]).times_i()};
    RP_EACH (i, 2) {
      x[i] = even[i] + odd[i];
      x[i + 2] = even[i] - odd[i];
    }
  } else {
    // Mirrored elements share a cosine, and have opposite sines.
    constexpr int kHalf = kRadix / 2;
    RP_LANES(Complex<T>, sums, kHalf, x[l + 1] + x[kRadix - 1 - l]);
    RP_LANES(Complex<T>, differences, kHalf, x[l + 1] - x[kRadix - 1 - l]);
    const Complex<T> first = x[0];
    RP_EACH (bin, kHalf) {
      Complex<T> cosines = first;
      Complex<T> sines{};
      RP_EACH (i, kHalf) {
        const int turn = (bin + 1) * (i + 1) % kRadix;
        const Complex<T> root = roots[turn <= kHalf ? turn : kRadix - turn];
        cosines = cosines.plus_product(sums[i], root.real);
        sines = sines.plus_product(differences[i], turn <= kHalf ? root.imaginary : -root.imaginary);
      }
      x[0] = x[0] + sums[bin];
      x[bin + 1] = cosines + sines.times_i();
      x[kRadix - 1 - bin] = cosines - sines.times_i();
    }
  }
}

/// The remaining passes of the FFT, once the sub-transforms of kDone elements are finished.
template <class T, int kLength, int kThreads, int kDone, int... kRadices>
struct FourierPasses {};

template <class T, int kLength, int kThreads, int kDone, int kRadix, int... kLater>
class FourierPasses<T, kLength, kThreads, kDone, kRadix, kLater...> {
 public:
  /// Loads the twiddle factors before run(), so that no pass waits for memory.
  template <class Roots>
  RP_DEVICE void preload(const Roots& roots) {
    const auto root = [&](int power) RP_INLINE { return Complex<T>{roots(power, 0), roots(power, 1)}; };
    RP_EACH (i, kRadix / 2 + 1) roots_[i] = root(i * kButterflies);
    for_butterflies([&](int turn, int number) RP_INLINE {
      RP_EACH (i, kRadix - 1) twiddles_[turn][i] = root((i + 1) * (number % kDone) * (kButterflies / kDone));
    });
    if constexpr (!kIsLast) later_.preload(roots);
  }

  template <class Read, class Write>
  RP_DEVICE void run(Complex<T>* shared, const Read& read, const Write& write) const {
    Complex<T> x[kTurns][kRadix];
    for_butterflies([&](int turn, int number) RP_INLINE {
      RP_EACH (i, kRadix) {
        const int from = number + i * kButterflies;
        if constexpr (kDone == 1) {
          x[turn][i] = read(from);
        } else {
          x[turn][i] = i == 0 ? shared[from] : shared[from] * twiddles_[turn][i - 1];
        }
      }
      butterfly(x[turn], roots_);
    });
    if constexpr (kDone > 1 && !kIsLast) __syncthreads();
    for_butterflies([&](int turn, int number) RP_INLINE {
      RP_EACH (i, kRadix) {
        const int to = (number / kDone * kRadix + i) * kDone + number % kDone;
        if constexpr (kIsLast) {
          write(to, x[turn][i]);
        } else {
          shared[to] = x[turn][i];
        }
      }
    });
    if constexpr (!kIsLast) {
      __syncthreads();
      later_.run(shared, read, write);
    }
  }

 private:
  static constexpr bool kIsLast = sizeof...(kLater) == 0;
  static constexpr int kButterflies = kLength / kRadix;
  static constexpr int kTurns = (kButterflies + kThreads - 1) / kThreads;

  template <class Body>
  static RP_DEVICE void for_butterflies(const Body& body) {
    RP_EACH (turn, kTurns) {
      const unsigned number = turn * kThreads + threadIdx.x;
      if (number < kButterflies) body(turn, number);
    }
  }

  Complex<T> roots_[kRadix / 2 + 1];
  Complex<T> twiddles_[kTurns][kRadix - 1];
  FourierPasses<T, kLength, kThreads, kDone * kRadix, kLater...> later_;
};

/// Transforms the block's signal into `bins` bins of kParts numbers. Exchanging the real and imaginary parts before and
/// after reverses the sign of the exponents.
template <int kLength, int kParts, bool kInverse, class Index, class T, class Passes, class Signals>
RP_DEVICE void fourier(T* out, Index bins, const Passes& passes, const Signals& signals) {
  __shared__ Complex<T> shared[kLength];
  const Index signal = blockIdx.x;
  const auto exchanged = [](T a, T b) RP_INLINE { return kInverse ? Complex<T>{b, a} : Complex<T>{a, b}; };
  passes.run(
      shared, [&](int at) RP_INLINE { return exchanged(signals(signal, 2 * at), signals(signal, 2 * at + 1)); },
      [&](int bin, Complex<T> x) RP_INLINE {
        if (bin >= bins) return;
        x = exchanged(x.real, x.imaginary);
        if constexpr (kParts == 1) {
          out[signal * bins + bin] = x.real;
        } else {
          const T parts[] = {x.real, x.imaginary};
          store(out + 2 * (signal * bins + bin), pack<T>(parts));
        }
      });
}

}  // namespace rp
