#pragma once

#include "kernels/mma/mma.hpp"

namespace rp {

/// One block of a matrix product. Its waves form a kWavesM x kWavesN grid, kWavesK deep: small products fill a GPU only
/// if K is split too. A wave owns kTilesM x kTilesN tiles, and loads straight into registers, kDepth steps ahead.
template <class Unit, int kTilesM, int kTilesN, int kWavesM, int kWavesN, int kWavesK, int kDepth>
class Contraction {
 public:
  using Shared = PartialSums<kWavesK, 16 * kTilesM * kWavesM, 16 * kTilesN * kWavesN>;

  RP_DEVICE Contraction(Shared& shared, int steps) : shared_{shared}, steps_{steps} {}

  /// Separate from multiply(), so that weights can load while the kernel before is still running.
  template <class B>
  RP_DEVICE void preload(const B& b) {
    RP_EACH (d, kDepth) {
      if (has(d)) load_b(b, d, d);
    }
  }

  template <class A, class B>
  RP_DEVICE void multiply(const A& a, const B& b) {
    RP_EACH (d, kDepth) {
      if (has(d)) load_a(a, d, d);
    }
    TileSums<Unit> sums[kTilesM][kTilesN];
    // AMD's compiler would unroll this, move all loads to the front, and spill them.
#if defined(__AMDGCN__)
#pragma unroll 1
#endif
    for (int round = 0; round * kWavesK < steps_; round += kDepth) {
      RP_EACH (d, kDepth) {
        if (has(round + d)) {
          RP_EACH (m, kTilesM)
            RP_EACH (n, kTilesN) sums[m][n].add(a_[d][m], b_[d][n]);
        }
        if (has(round + d + kDepth)) {
          load_a(a, d, round + d + kDepth);
          load_b(b, d, round + d + kDepth);
        }
      }
    }
    RP_EACH (m, kTilesM)
      RP_EACH (n, kTilesN) {
        sums[m][n].store(&shared_.parts[wave_k()][16 * (first_m() + m)][16 * (first_n() + n)], Shared::kStride);
      }
    __syncthreads();
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    shared_.total(lanes, row, column);
  }

 private:
  static RP_DEVICE int wave_k() { return threadIdx.x / kWave % kWavesK; }
  static RP_DEVICE int first_n() { return threadIdx.x / (kWave * kWavesK) % kWavesN * kTilesN; }
  static RP_DEVICE int first_m() { return threadIdx.x / (kWave * kWavesK * kWavesN) % kWavesM * kTilesM; }
  static RP_DEVICE int step(int turn) { return turn * kWavesK + wave_k(); }
  // The first test folds away when the waves share the steps evenly.
  RP_DEVICE bool has(int turn) const { return steps_ % kWavesK == 0 ? turn < steps_ / kWavesK : step(turn) < steps_; }

  template <class A>
  RP_DEVICE void load_a(const A& a, int slot, int turn) {
    RP_EACH (m, kTilesM) a_[slot][m].load(a, first_m() + m, step(turn));
  }
  template <class B>
  RP_DEVICE void load_b(const B& b, int slot, int turn) {
    RP_EACH (n, kTilesN) b_[slot][n].load(b, first_n() + n, step(turn));
  }

  Shared& shared_;
  int steps_;
  TileA<Unit> a_[kDepth][kTilesM];
  TileB<Unit> b_[kDepth][kTilesN];
};

}  // namespace rp
