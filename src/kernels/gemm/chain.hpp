#pragma once

#include "kernels/mma/tiles.hpp"

// A chain is several narrow GEMMs in one kernel, each called a layer. A layer's epilogue works on accumulators in
// registers. So that it can load and store vectors, ChainTiles permutes the columns of each MMA's tile to give a lane
// kLanes consecutive columns of kRows rows: place c of the tile holds column column_at(c).
namespace rp {

template <class Mma>
struct ChainTiles;

template <class T>
struct ChainTiles<ScalarMma<T>> : ScalarMma<T> {
  using Mma = ScalarMma<T>;
  static constexpr int kChunks = 1, kRows = Mma::kPiecesA, kLanes = Mma::kPiecesB;

  static RP_DEVICE int column_at(int place) { return place % Mma::kLanesWide * kLanes + place / Mma::kLanesWide; }
  static RP_DEVICE int first_column(int lane) { return lane % Mma::kLanesWide * kLanes; }
  static RP_DEVICE int acc_at(int row, int l) { return row * kLanes + l; }
};

#if defined(RP_MMA_SYNC)

template <class T>
struct ChainTiles<HalfMma<T>> : HalfMma<T> {
  static constexpr int kChunks = 4, kRows = 2, kLanes = 4;

  static RP_DEVICE int column_at(int place) { return place % 8 / 2 * 4 + place / 8 * 2 + place % 2; }
  static RP_DEVICE int first_column(int lane) { return lane % 4 * 4; }
  static RP_DEVICE int acc_at(int row, int l) { return l / 2 * 4 + 2 * row + l % 2; }
};

/// It takes half the usual K in a step, since a narrow GEMM would fill the rest with padding.
template <class T>
struct ChainTiles<Tf32Mma<T>> : ChainTiles<HalfMma<T>> {
  using Mma = Tf32Mma<T, 4>;
  using Vector = typename Mma::Vector;

  static RP_DEVICE void multiply(float (&acc)[8], const Vector (&a)[2], const Vector (&b)[2]) {
    Mma::multiply(acc, a, b);
  }
};

#elif !defined(RP_MMA_NONE)

/// On AMD a lane's accumulators lie in one column, so the product is computed transposed.
template <class T>
struct ChainTiles<HalfMma<T>> : HalfMma<T> {
  using Mma = HalfMma<T>;
  using Operand = typename Mma::Vector[Mma::kPiecesA];
  static constexpr int kChunks = 4, kRows = 1, kLanes = Mma::kAccumulators;

  static RP_DEVICE int column_at(int place) { return Mma::kRepeats ? place % 2 * 8 + place / 2 : place; }
  static RP_DEVICE int first_column(int lane) { return lane / 16 * kLanes; }
  static RP_DEVICE int acc_at(int /*row*/, int l) { return l; }
  static RP_DEVICE void multiply(float (&acc)[kLanes], const Operand& a, const Operand& b) { Mma::multiply(acc, b, a); }
};

#if defined(RP_MMA_MFMA)
/// The float32 MFMAs take half the usual K in a step, since a narrow GEMM would fill the rest with padding.
template <template <class, int> class WideMma, class T>
struct ChainTiles<WideMma<T, kVector>> : ChainTiles<HalfMma<T>> {
  using Mma = WideMma<T, 4>;
  using Vector = typename Mma::Vector;

  static RP_DEVICE void multiply(float (&acc)[4], const Vector (&a)[1], const Vector (&b)[1]) {
    Mma::multiply(acc, b, a);
  }
};
#endif

#endif

/// One GEMM of a chain: kRowTiles x kColumnTiles MMA tiles, with kSteps steps along K. A wave keeps to one tile of
/// columns. With kHoldsWeights it preloads all its weights into registers.
///
/// `a` and `b` are `Vector(position, chunk)`: a vector of one row or column. `epilogue(row, acc)` gets a row's
/// accumulators from first_column() on. All three are also called for rows past the last tile.
template <class Config>
class ChainLayer {
  using Mma = typename Config::Mma;
  static constexpr int kWaves = Config::kWaves, kRowTiles = Config::kRowTiles, kColumnTiles = Config::kColumnTiles;
  static constexpr int kSteps = Config::kSteps;
  static constexpr bool kHoldsWeights = Config::kHoldsWeights != 0;
  using Tiles = ChainTiles<Mma>;
  using Vector = typename Tiles::Vector;
  static constexpr int kWavesM = kWaves / kColumnTiles < kRowTiles ? kWaves / kColumnTiles : kRowTiles;
  static constexpr int kIterations = (kRowTiles + kWavesM - 1) / kWavesM;
  static constexpr int kTogether = kIterations % 2 == 0 && Tiles::kChunks > 1 ? 2 : 1;

 public:
  static RP_DEVICE int first_column() { return 16 * (wave() % kColumnTiles) + Tiles::first_column(lane()); }

  template <class B>
  RP_DEVICE void preload(const B& b) {
    if (!kHoldsWeights || !works()) return;
    RP_EACH (s, kHoldsWeights ? kSteps : 0) load_weights(weights_[s], b, s);
  }

  template <class A, class B, class Epilogue>
  RP_DEVICE void run(const A& a, const B& b, const Epilogue& epilogue) {
    if (!works()) return;
    RP_ROLLED(iteration, kIterations / kTogether) {
      const int first = 16 * kTogether * (iteration * kWavesM + wave() / kColumnTiles);
      float acc[kTogether][Tiles::kAccumulators] = {};
      if constexpr (kHoldsWeights) {
        RP_EACH (s, kSteps) add(acc, a, weights_[s], first, s);
      } else if constexpr (Tiles::kChunks > 1) {
        RP_OVERLAP for (int s = 0; s < kSteps; ++s) add(acc, a, load_weights(weights_[0], b, s), first, s);
      } else {
        RP_ROLLED(s, kSteps) add(acc, a, load_weights(weights_[0], b, s), first, s);
      }
      RP_EACH (t, kTogether) {
        RP_EACH (r, Tiles::kRows) {
          RP_LANES(float, row, Tiles::kLanes, acc[t][Tiles::acc_at(r, l)]);
          epilogue(first + 16 * t + Tiles::a_row(lane(), r), row);
        }
      }
    }
  }

 private:
  using Weights = Vector[Tiles::kPiecesB];

  static RP_DEVICE int lane() { return threadIdx.x % kWave; }
  static RP_DEVICE int wave() { return wave_index() % kWaves; }
  static RP_DEVICE bool works() { return wave() < kWavesM * kColumnTiles; }
  static RP_DEVICE int chunk(int step, int piece) { return step * Tiles::kChunks + Tiles::chunk(lane(), piece); }

  template <class B>
  static RP_DEVICE const Weights& load_weights(Weights& weights, const B& b, int step) {
    RP_EACH (p, Tiles::kPiecesB)
      weights[p] = b(16 * (wave() % kColumnTiles) + Tiles::column_at(Tiles::b_row(lane(), p)), chunk(step, p));
    return weights;
  }

  template <class A>
  static RP_DEVICE void add(float (&acc)[kTogether][Tiles::kAccumulators], const A& a, const Weights& weights,
                            int first, int step) {
    RP_EACH (t, kTogether) {
      Vector rows[Tiles::kPiecesA];
      RP_EACH (p, Tiles::kPiecesA) rows[p] = a(first + 16 * t + Tiles::a_row(lane(), p), chunk(step, p));
      Tiles::multiply(acc[t], rows, weights);
    }
  }

  Weights weights_[kHoldsWeights ? kSteps : 1];
};

/// The elements from `offset` bytes on in the launch's dynamic shared memory.
template <class T>
RP_DEVICE T* shared_at(int offset) {
  return reinterpret_cast<T*>(&dynamic_shared<unsigned char>() + offset);
}

}  // namespace rp
