#pragma once

#include "kernels/gemm/packed_gemv.hpp"
#include "kernels/mma/tiles.hpp"

#if defined(RP_MMA_SYNC)
namespace rp {

/// (a - b) * c, for each of a word's two halves.
RP_DEVICE unsigned centre_and_scale(unsigned a, unsigned b, unsigned c) {
#if defined(__CUDA_ARCH__)
  unsigned result;
  asm("{.reg .b32 t; sub.rn.f16x2 t, %1, %2; mul.rn.f16x2 %0, t, %3;}" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
#else
  using Pair = Pack<Half, 2>;
  RP_LANES(float, lanes, 2, (Pair{{a}}[l] - Pair{{b}}[l]) * Pair{{c}}[l]);
  return pack<Half>(lanes).words[0];
#endif
}

RP_DEVICE Pack<unsigned, 4> load_words(const void* from) { return load<4>(static_cast<const unsigned*>(from)); }

/// 16 bytes of one column's quantised weights, with a scale and a zero point for each 8.
template <class Scale>
struct PackedUnit {
  Pack<unsigned, 4> codes;
  Scale scales[2];
  float zeros[2];
};

/// One block of a matmul of up to 16 rows, which is bound by reading its weights. They are of the rows' own type, or
/// quantised to kBits bits. The MMA takes them as its first operand, so up to 8 rows need only half the instructions.
///
/// A wave has 16 columns of each of kMatrices matrices, and one of kSplitK parts of K. In a step, a lane loads a *unit*
/// of 16 bytes from two of those columns, and kDepth steps are in flight. With kIsStaged there is one row, which the
/// block has computed once, into shared memory.
///
/// `weights(column, unit)` gives a Config::Unit, and `rows(row, vector)` 8 elements, which are zero past the end.
template <class Config>
class MmaGemv {
  using Mma = typename Config::Mma;
  using T = typename Mma::Element;
  using Vector = typename Mma::Vector;
  using Unit = typename Config::Unit;
  static constexpr int kBits = Config::kBits, kRows = Config::kRows, kMatrices = Config::kMatrices;
  static constexpr int kTiles = Config::kTiles, kSplitK = Config::kSplitK, kDepth = Config::kDepth;
  static constexpr int kSteps = Config::kSteps, kOwnSteps = (kSteps + kSplitK - 1) / kSplitK;
  static constexpr bool kIsStaged = Config::kIsStaged != 0;
  static constexpr int kVectors = 16 / kBits, kColumns = 16 * kTiles;
  // Then two weights take four instructions, and come in the order of in_weight_order().
  static constexpr bool kUnpacksPairs = kIsSame<T, Half> && kIsSame<Unit, PackedUnit<Half>> && kBits >= 4;

 public:
  struct Shared {
    Vector row[kIsStaged ? kSteps : 1][kVectors][4];
    float sums[kSplitK][kRows][kMatrices * kColumns];
  };

  RP_DEVICE explicit MmaGemv(Shared& shared) : shared_{shared} {}

  /// Separate from multiply(), so that weights can load while the previous kernel is still running.
  template <class First, class Second>
  RP_DEVICE void preload(const First& first, const Second& second) {
    RP_EACH (d, kDepth) fetch(first, second, d, d);
  }

  RP_DEVICE void stage(int vector, Vector elements) {
    shared_.row[vector / (4 * kVectors)][vector % kVectors][vector / kVectors % 4] = in_weight_order(elements);
  }

  template <class Rows, class First, class Second>
  RP_DEVICE void multiply(const Rows& rows, const First& first, const Second& second) {
    if constexpr (kIsStaged) __syncthreads();
    float acc[kMatrices][Mma::kAccumulators] = {};
    RP_ROLLED(round, (kOwnSteps + kDepth - 1) / kDepth) {
      RP_EACH (d, kDepth) {
        const int iteration = round * kDepth + d;
        if (has(iteration)) add(acc, rows, d, step(iteration));
        if (kOwnSteps > kDepth && iteration + kDepth < kOwnSteps) fetch(first, second, d, iteration + kDepth);
      }
    }
    RP_EACH (m, kMatrices) {
      RP_EACH (i, kRows > 8 ? 8 : 4) {
        const int row = Mma::acc_column(lane(), i);
        if (row < kRows)
          shared_.sums[wave_k()][row][m * kColumns + first_column() + Mma::acc_row(lane(), i)] = acc[m][i];
      }
    }
    __syncthreads();
  }

  /// The second matrix's columns follow the first's.
  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    RP_EACH (i, N) {
      RP_LANES(float, parts, kSplitK, shared_.sums[l][row][column + i]);
      lanes[i] = fold<kSplitK>(parts, [](float a, float b) { return a + b; });
    }
  }

 private:
  static RP_DEVICE int lane() { return threadIdx.x % kWave; }
  static RP_DEVICE int wave_k() { return wave_index() % kSplitK; }
  static RP_DEVICE int first_column() { return wave_index() / kSplitK % kTiles * 16; }
  /// A wave's steps are consecutive, so that they share the cache lines of their scales.
  static RP_DEVICE int step(int iteration) { return wave_k() * kOwnSteps + iteration; }
  static RP_DEVICE bool has(int iteration) {
    return (kOwnSteps % kDepth == 0 || iteration < kOwnSteps) && (kSteps % kSplitK == 0 || step(iteration) < kSteps);
  }

  template <class First, class Second>
  RP_DEVICE void fetch(const First& first, const Second& second, int slot, int iteration) {
    if (!has(iteration)) return;
    const int unit = 4 * step(iteration) + lane() % 4;
    RP_EACH (p, 2) {
      held_[slot][0][p] = first(first_column() + Mma::a_row(lane(), p), unit);
      if constexpr (kMatrices == 2) held_[slot][1][p] = second(first_column() + Mma::a_row(lane(), p), unit);
    }
  }

  template <class Rows>
  RP_DEVICE void add(float (&acc)[kMatrices][Mma::kAccumulators], const Rows& rows, int slot, int at) const {
    RP_EACH (v, kVectors) {
      Vector x[2] = {};
      RP_EACH (p, kRows > 8 ? 2 : 1) {
        if constexpr (kIsStaged) {
          x[p] = shared_.row[at][v][lane() % 4];
        } else {
          x[p] = in_weight_order(rows(Mma::b_row(lane(), p), (4 * at + lane() % 4) * kVectors + v));
        }
      }
      RP_EACH (m, kMatrices) {
        RP_LANES(Vector, weights, 2, unpacked(held_[slot][m][l], v));
        Mma::multiply(acc[m], weights, x);
      }
    }
  }

  /// A mask picks one code from each half of a word. So neighbours in the result were half a word apart.
  static RP_DEVICE Vector in_weight_order(Vector x) {
    if constexpr (kUnpacksPairs) {
      constexpr int kInWord = 32 / kBits;
      RP_COLLECT(T, ordered, 8, x.stored(l / kInWord * kInWord + l % kInWord / 2 + l % 2 * (kInWord / 2)));
      return ordered;
    } else {
      return x;
    }
  }

  /// Vector `v` of a unit. Each weight is rounded once, as in a GEMM's prologue.
  static RP_DEVICE Vector unpacked(const Unit& unit, int v) {
    if constexpr (kBits == 16) {
      return unit;
    } else if constexpr (kUnpacksPairs) {
      const unsigned scale = unit.scales[2 * v / kVectors].bits * 0x10001u;
      Vector weights;
      RP_EACH (i, 4) {
        // A code is masked in place into a mantissa, with an exponent that makes its lowest bit worth 1.
        const int bit = 8 * kBits * v + i * kBits / 16 * 32 + i * kBits % 16;
        const int place = bit % 8;
        const unsigned codes = and_or(unit.codes[bit / 32] >> (bit % 32 - place),
                                      (((1u << kBits) - 1) << place) * 0x10001u, ((25u - place) << 10) * 0x10001u);
        const float zero = unit.zeros[2 * v / kVectors] + static_cast<float>(1024 >> place);
        weights.words[i] = centre_and_scale(codes, narrow_pair<Half>(zero, zero), scale);
      }
      return weights;
    } else {
      const int half = 2 * v / kVectors;
      const UInt64 word = unit.codes[2 * half] | UInt64{unit.codes[2 * half + 1]} << 32;
      RP_LANES(float, weights, 8,
               centred<kBits>(word, 8 * v % (64 / kBits) + l, unit.zeros[half]) * widen(unit.scales[half]));
      return pack<T>(weights);
    }
  }

  Shared& shared_;
  Unit held_[kDepth][kMatrices][2];
};

}  // namespace rp
#endif
