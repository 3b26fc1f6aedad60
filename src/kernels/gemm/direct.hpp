#pragma once

#include "kernels/mma/tiles.hpp"

namespace rp {

/// One block of a GEMM whose waves load their operands straight into registers, kPrefetch K iterations ahead.
///
/// The waves form a kWavesM x kWavesN grid, repeated kSplitK times along K: a small GEMM fills a GPU only with split-K.
/// A wave accumulates kTilesM x kTilesN MMA tiles.
template <class Config>
class DirectGemm {
  using Mma = typename Config::Mma;
  static constexpr int kTilesM = Config::kTilesM, kTilesN = Config::kTilesN;
  static constexpr int kWavesM = Config::kWavesM, kWavesN = Config::kWavesN, kSplitK = Config::kSplitK;
  static constexpr int kPrefetch = Config::kPrefetch;
  static constexpr GemmLayout kLayout{sizeof(typename Mma::Vector), 16 * kTilesM* kWavesM, 16 * kTilesN* kWavesN,
                                      kSplitK, 0};

 public:
  using Shared = SharedAccumulators<kSplitK, kLayout.rows, kLayout.columns, typename Mma::Element>;
  static_assert(sizeof(Shared) == kLayout.bytes());

  RP_DEVICE DirectGemm(Shared& shared, int steps) : shared_{shared}, steps_{steps} {}

  /// Separate from multiply(), so that weights can load while the previous kernel is still running.
  template <class B>
  RP_DEVICE void preload(const B& b) {
    RP_EACH (d, kPrefetch) {
      if (has(d)) load_b(b, d, d);
    }
  }

  template <class A, class B>
  RP_DEVICE void multiply(const A& a, const B& b) {
    RP_EACH (d, kPrefetch) {
      if (has(d)) load_a(a, d, d);
    }
    AccumulatorTile<Mma> acc[kTilesM][kTilesN];
    // AMD's compiler would unroll this, move all loads to the front, and spill them.
#if defined(__AMDGCN__)
#pragma unroll 1
#endif
    for (int round = 0; round * kSplitK < steps_; round += kPrefetch) {
      RP_EACH (d, kPrefetch) {
        if (has(round + d)) {
          RP_EACH (m, kTilesM)
            RP_EACH (n, kTilesN) acc[m][n].add(a_[d][m], b_[d][n]);
        }
        if (has(round + d + kPrefetch)) {
          load_a(a, d, round + d + kPrefetch);
          load_b(b, d, round + d + kPrefetch);
        }
      }
    }
    auto* const corner = &shared_.parts[wave_k()][16 * first_m()][16 * first_n()];
    RP_EACH (m, kTilesM)
      RP_EACH (n, kTilesN) acc[m][n].store(corner + 16 * (m * Shared::kStride + n), Shared::kStride);
    mend_split_sums<kSplitK, 1>(acc, corner, Shared::kStride, {first_m(), first_n(), wave_k(), steps_}, a, b);
    __syncthreads();
  }

  template <int N>
  RP_DEVICE void result(typename Shared::Sum (&lanes)[N], int row, int column) const {
    shared_.total(lanes, row, column);
  }

 private:
  static RP_DEVICE int wave_k() { return wave_index() % kSplitK; }
  static RP_DEVICE int first_n() { return threadIdx.x / (kWave * kSplitK) % kWavesN * kTilesN; }
  static RP_DEVICE int first_m() { return threadIdx.x / (kWave * kSplitK * kWavesN) % kWavesM * kTilesM; }
  static RP_DEVICE int step(int iteration) { return iteration * kSplitK + wave_k(); }
  // The first test folds away when the waves share the steps evenly.
  RP_DEVICE bool has(int iteration) const {
    return steps_ % kSplitK == 0 ? iteration < steps_ / kSplitK : step(iteration) < steps_;
  }

  template <class A>
  RP_DEVICE void load_a(const A& a, int slot, int iteration) {
    RP_EACH (m, kTilesM) a_[slot][m].load(a, first_m() + m, step(iteration));
  }
  template <class B>
  RP_DEVICE void load_b(const B& b, int slot, int iteration) {
    RP_EACH (n, kTilesN) b_[slot][n].load(b, first_n() + n, step(iteration));
  }

  Shared& shared_;
  int steps_;
  FragmentA<Mma> a_[kPrefetch][kTilesM];
  FragmentB<Mma> b_[kPrefetch][kTilesN];
};

}  // namespace rp
