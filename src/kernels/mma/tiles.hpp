#pragma once

#include "kernels/mma/mma.hpp"

// What a wave holds of a GEMM, for any MMA type: fragments of the operands, and tiles of accumulators.
namespace rp {

// A loader is `Vector(tile, row, step, chunk)`: a vector of an operand's row `16 * tile + row`, from
// k = step * kStep + chunk * kVectorOf<T>. It gives zeros past the last k, and any valid row past the last row.

template <class Mma>
struct FragmentA {
  typename Mma::Vector vectors[Mma::kPiecesA];

  template <class Loader>
  RP_DEVICE void load(const Loader& loader, int tile, int step) {
    const int lane = threadIdx.x % kWave;
    RP_EACH (p, Mma::kPiecesA) vectors[p] = loader(tile, Mma::a_row(lane, p), step, Mma::chunk(lane, p));
  }
};

template <class Mma>
struct FragmentB {
  typename Mma::Vector vectors[Mma::kPiecesB];

  template <class Loader>
  RP_DEVICE void load(const Loader& loader, int tile, int step) {
    const int lane = threadIdx.x % kWave;
    RP_EACH (p, Mma::kPiecesB) vectors[p] = loader(tile, Mma::b_row(lane, p), step, Mma::chunk(lane, p));
  }
};

template <class Mma>
struct AccumulatorTile {
  using Sum = SumOf<typename Mma::Element>;
  Sum acc[Mma::kAccumulators] = {};

  RP_DEVICE void add(const FragmentA<Mma>& a, const FragmentB<Mma>& b) { Mma::multiply(acc, a.vectors, b.vectors); }
  RP_DEVICE void scale_rows(const float* factors) {
    RP_EACH (i, Mma::kAccumulators) acc[i] *= factors[Mma::acc_row(threadIdx.x % kWave, i)];
  }
  RP_DEVICE void store(Sum* corner, int row_stride) const {
    const int lane = threadIdx.x % kWave;
    RP_EACH (i, Mma::kAccumulators) {
      Sum sum = acc[i];
      if constexpr (kIsSplit<Mma>) sum *= kSplitUnscale;
      corner[Mma::acc_row(lane, i) * row_stride + Mma::acc_column(lane, i)] = sum;
    }
  }
};

/// The part of a block's GEMM that one wave multiplies.
struct WaveShare {
  int first_m;  ///< In tiles.
  int first_n;
  int split;  ///< It takes every kSplitK-th run of steps along K, from this one on.
  int steps;
};

/// After a wave has stored its tiles at `corner`: computes each of a split MMA's sums again that is not finite.
template <int kSplitK, int kStepsInRun, class Mma, int kTilesM, int kTilesN, class Sum, class A, class B>
RP_DEVICE void mend_split_sums(const AccumulatorTile<Mma> (&tiles)[kTilesM][kTilesN], Sum* corner, int row_stride,
                               WaveShare share, const A& a, const B& b) {
  if constexpr (kIsSplit<Mma>) {
    float probes[Mma::kAccumulators] = {};
    RP_EACH (t, kTilesM * kTilesN)
      RP_EACH (i, Mma::kAccumulators) probes[i] = fmaf(tiles[t / kTilesN][t % kTilesN].acc[i], 0.f, probes[i]);
    RP_EACH (i, Mma::kAccumulators - 1) probes[0] += probes[i + 1];
    if (is_finite(probes[0])) return;
    constexpr int kChunks = Mma::kStep / kVector;
    RP_ROLLED(i, kTilesM * kTilesN * Mma::kAccumulators) {
      const int m = i / Mma::kAccumulators / kTilesN;
      const int n = i / Mma::kAccumulators % kTilesN;
      const int row = Mma::acc_row(threadIdx.x % kWave, i % Mma::kAccumulators);
      const int column = Mma::acc_column(threadIdx.x % kWave, i % Mma::kAccumulators);
      float& stored = corner[(16 * m + row) * row_stride + 16 * n + column];
      if (is_finite(stored)) continue;
      float sum = 0;
      RP_ROLLED(chunk, share.steps * kChunks) {
        const int step = chunk / kChunks;
        if (step / kStepsInRun % kSplitK != share.split) continue;
        sum = exact_dot(sum, loaded(a(share.first_m + m, row, step, chunk % kChunks)),
                        loaded(b(share.first_n + n, column, step, chunk % kChunks)));
        if (sum != sum) break;
      }
      stored = sum;
    }
  }
}

/// A block's accumulators in shared memory, with a part for each split of K. The epilogue reads them from here, so it
/// need not know how the MMA spreads them over lanes.
template <int kParts, int kRows, int kColumns, class Element = float>
struct alignas(16) SharedAccumulators {
  static constexpr int kStride = padded_row(kColumns);
  using Sum = SumOf<Element>;
  Sum parts[kParts][kRows][kStride];

  template <int N>
  RP_DEVICE void total(Sum (&lanes)[N], int row, int column) const {
    RP_EACH (part, kParts) {
      const Sum* from = &parts[part][row][column];
      if constexpr (N == 1) {
        lanes[0] = part == 0 ? *from : Summing<Element>::add(lanes[0], *from);
      } else {
        const Pack<Sum, N> share = load<N>(from);
        RP_EACH (l, N) lanes[l] = part == 0 ? share[l] : Summing<Element>::add(lanes[l], share[l]);
      }
    }
  }
};

}  // namespace rp
