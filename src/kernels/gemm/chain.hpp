#pragma once

#include "kernels/mma/mma.hpp"

// A chain's stages finish their sums in registers. So that this takes wide accesses, each unit's tile is arranged to
// leave a lane kLanes neighbouring columns of kRows rows. Place c of the unit's tile holds column column_at(c).
namespace rp {

template <class Unit>
struct ChainTiles;

template <class T>
struct ChainTiles<FmaUnit<T>> : FmaUnit<T> {
  using Unit = FmaUnit<T>;
  static constexpr int kChunks = 1, kRows = Unit::kPiecesA, kLanes = Unit::kPiecesB;

  static RP_DEVICE int column_at(int place) { return place % Unit::kLanesWide * kLanes + place / Unit::kLanesWide; }
  static RP_DEVICE int first_column(int lane) { return lane % Unit::kLanesWide * kLanes; }
  static RP_DEVICE int sum_at(int row, int l) { return row * kLanes + l; }
};

#if defined(RP_UNIT_MMA_SYNC)

template <class T>
struct ChainTiles<MatrixUnit<T>> : MatrixUnit<T> {
  static constexpr int kChunks = 4, kRows = 2, kLanes = 4;

  static RP_DEVICE int column_at(int place) { return place % 8 / 2 * 4 + place / 8 * 2 + place % 2; }
  static RP_DEVICE int first_column(int lane) { return lane % 4 * 4; }
  static RP_DEVICE int sum_at(int row, int l) { return l / 2 * 4 + 2 * row + l % 2; }
};

/// Its steps are half the unit's, since narrow products would spend the rest on padding.
template <class T>
struct ChainTiles<Tf32Unit<T>> : ChainTiles<MatrixUnit<T>> {
  using Unit = Tf32Unit<T, 4>;
  using Run = typename Unit::Run;

  static RP_DEVICE void multiply(float (&sums)[8], const Run (&a)[2], const Run (&b)[2]) { Unit::multiply(sums, a, b); }
};

#elif !defined(RP_UNIT_NONE)

/// A lane's sums are a column, so the product is computed transposed.
template <class T>
struct ChainTiles<MatrixUnit<T>> : MatrixUnit<T> {
  using Unit = MatrixUnit<T>;
  using Operand = typename Unit::Run[Unit::kPiecesA];
  static constexpr int kChunks = 4, kRows = 1, kLanes = Unit::kSums;

  static RP_DEVICE int column_at(int place) { return Unit::kRepeats ? place % 2 * 8 + place / 2 : place; }
  static RP_DEVICE int first_column(int lane) { return lane / 16 * kLanes; }
  static RP_DEVICE int sum_at(int /*row*/, int l) { return l; }
  static RP_DEVICE void multiply(float (&sums)[kLanes], const Operand& a, const Operand& b) {
    Unit::multiply(sums, b, a);
  }
};

#endif

/// One product of a chain: kRowTiles x kColumnTiles tiles, kSteps deep. A wave keeps to one tile of columns, and with
/// kHoldsWeights loads all its weights ahead.
///
/// `a` and `b` are `Run(position, chunk)`: a run of one row or column. `finish(row, sums)` gets the sums of a row from
/// first_column() on. All three are asked for rows past the last tile too.
template <class Unit, int kWaves, int kRowTiles, int kColumnTiles, int kSteps, bool kHoldsWeights>
class ChainStage {
  using Tiles = ChainTiles<Unit>;
  using Run = typename Tiles::Run;
  static constexpr int kTeams = kWaves / kColumnTiles < kRowTiles ? kWaves / kColumnTiles : kRowTiles;
  static constexpr int kTurns = (kRowTiles + kTeams - 1) / kTeams;
  static constexpr int kTogether = kTurns % 2 == 0 && Tiles::kChunks > 1 ? 2 : 1;

 public:
  static RP_DEVICE int first_column() { return 16 * (wave() % kColumnTiles) + Tiles::first_column(lane()); }

  template <class B>
  RP_DEVICE void preload(const B& b) {
    if (!kHoldsWeights || !works()) return;
    RP_EACH (s, kHoldsWeights ? kSteps : 0) load_weights(weights_[s], b, s);
  }

  template <class A, class B, class Finish>
  RP_DEVICE void run(const A& a, const B& b, const Finish& finish) {
    if (!works()) return;
    RP_IN_TURN(turn, kTurns / kTogether) {
      const int first = 16 * kTogether * (turn * kTeams + wave() / kColumnTiles);
      float sums[kTogether][Tiles::kSums] = {};
      if constexpr (kHoldsWeights) {
        RP_EACH (s, kSteps) add(sums, a, weights_[s], first, s);
      } else if constexpr (Tiles::kChunks > 1) {
        RP_OVERLAP for (int s = 0; s < kSteps; ++s) add(sums, a, load_weights(weights_[0], b, s), first, s);
      } else {
        RP_IN_TURN(s, kSteps) add(sums, a, load_weights(weights_[0], b, s), first, s);
      }
      RP_EACH (t, kTogether) {
        RP_EACH (r, Tiles::kRows) {
          RP_LANES(float, row, Tiles::kLanes, sums[t][Tiles::sum_at(r, l)]);
          finish(first + 16 * t + Tiles::a_row(lane(), r), row);
        }
      }
    }
  }

 private:
  using Weights = Run[Tiles::kPiecesB];

  static RP_DEVICE int lane() { return threadIdx.x % kWave; }
  static RP_DEVICE int wave() { return threadIdx.x / kWave % kWaves; }
  static RP_DEVICE bool works() { return wave() < kTeams * kColumnTiles; }
  static RP_DEVICE int chunk(int step, int piece) { return step * Tiles::kChunks + Tiles::chunk(lane(), piece); }

  template <class B>
  static RP_DEVICE const Weights& load_weights(Weights& weights, const B& b, int step) {
    RP_EACH (p, Tiles::kPiecesB)
      weights[p] = b(16 * (wave() % kColumnTiles) + Tiles::column_at(Tiles::b_row(lane(), p)), chunk(step, p));
    return weights;
  }

  template <class A>
  static RP_DEVICE void add(float (&sums)[kTogether][Tiles::kSums], const A& a, const Weights& weights, int first,
                            int step) {
    RP_EACH (t, kTogether) {
      Run rows[Tiles::kPiecesA];
      RP_EACH (p, Tiles::kPiecesA) rows[p] = a(first + 16 * t + Tiles::a_row(lane(), p), chunk(step, p));
      Tiles::multiply(sums[t], rows, weights);
    }
  }

  Weights weights_[kHoldsWeights ? kSteps : 1];
};

/// The elements from `offset` bytes on in the launch's dynamic shared memory.
template <class T>
RP_DEVICE T* on_chip(int offset) {
  return reinterpret_cast<T*>(&dynamic_shared<unsigned char>() + offset);
}

}  // namespace rp
