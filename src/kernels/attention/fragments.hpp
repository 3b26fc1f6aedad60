#pragma once

#include "kernels/attention/layout.hpp"
#include "kernels/core/quick.hpp"
#include "kernels/core/reduce.hpp"
#include "kernels/mma/tiles.hpp"

// Flash attention's fragments for each MMA. They are laid out so that the accumulators of Q K^T become the operand of
// the second GEMM without leaving registers.
//
// Keys come in groups of 32, which are two tiles of scores and one K step of the second GEMM. Place p of a group holds
// key key_at(p). In that order, a lane has kVectors whole vectors of 8 keys for each of its kQueries queries.
namespace rp {

/// Orders the accesses of one wave's lanes to shared memory.
RP_DEVICE void sync_lanes() {
#if defined(__CUDA_ARCH__)
  __syncwarp();
#elif defined(__REPRISE_CPU__)
  shuffle_xor(0, 0);
#else
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#endif
}

RP_DEVICE bool in_all_lanes(bool holds) {
#if defined(__CUDA_ARCH__)
  return __all_sync(~0u, holds) != 0;
#else
  return __all(static_cast<int>(holds)) != 0;
#endif
}

constexpr float kLog2E = 1.44269504f;

RP_DEVICE float minus_infinity() { return bit_cast<float>(0xff800000u); }
/// If every key so far is masked, subtracting the maximum would give NaN. Subtracting 0 gives weights of zero.
RP_DEVICE float shift_for(float top) { return top == minus_infinity() ? 0 : top; }

/// exp(x) for a softmax weight. Subnormal results may be flushed to zero, since the largest weight is about 1.
RP_DEVICE float weight_of(float x) { return power_of_two(x * kLog2E); }

template <class Mma>
struct AttentionTiles;

#if defined(RP_MMA_SYNC)

template <class Mma>
struct AttentionTiles {
  using Vector = typename Mma::Vector;
  using Operand = Vector[Mma::kPiecesA];
  using Accumulators = float[Mma::kAccumulators];
  static constexpr int kQueries = 2, kVectors = 1;
  static constexpr bool kPairsColumns = true, kHasLdmatrix = sizeof(typename Mma::Element) == 2;

  static RP_DEVICE int key_at(int place) { return place % 8 / 2 * 8 + place / 8 * 2 + place % 2; }
  static RP_DEVICE int query(int lane, int q) { return lane / 4 + 8 * q; }
  static RP_DEVICE int vector(int lane, int /*r*/) { return lane % 4; }
  static RP_DEVICE int query_of_acc(int i) { return i / 2 % 2; }
  static RP_DEVICE int column_of_acc(int lane, int i) { return Mma::acc_column(lane, i); }
  static RP_DEVICE float score(const Accumulators (&tiles)[2], int q, int /*r*/, int l) {
    return tiles[l / 4][l / 2 % 2 * 4 + 2 * q + l % 2];
  }
  static RP_DEVICE void multiply(Accumulators& acc, const Operand& by_query, const Operand& other) {
    Mma::multiply(acc, by_query, other);
  }
  static RP_DEVICE void as_operand(Operand& operand, const Vector (&weights)[kQueries][kVectors]) {
    RP_EACH (q, kQueries) operand[q] = weights[q][0];
  }
  /// Reduces `x` over the lanes that share a query.
  template <class Combine>
  static RP_DEVICE float across_keys(float x, Combine combine) {
    return across<4>(x, combine);
  }
};

#elif !defined(RP_MMA_NONE)

// On AMD a lane's accumulators lie in one column and its operand in one row, so both GEMMs are computed transposed.
template <class Mma>
struct AttentionTiles {
  using Vector = typename Mma::Vector;
  using Operand = Vector[Mma::kPiecesA];
  using Accumulators = float[Mma::kAccumulators];
  static constexpr int kQueries = 1, kVectors = Mma::kAccumulators / 4;
  static constexpr bool kPairsColumns = !Mma::kRepeats, kHasLdmatrix = false;

  static RP_DEVICE int key_at(int place) {
    const int row = place % 16;
    const int owner = Mma::kRepeats ? row % 2 : row / Mma::kAccumulators;
    return (2 * owner + place / 16) * Mma::kAccumulators + (Mma::kRepeats ? row / 2 : row % Mma::kAccumulators);
  }
  static RP_DEVICE int query(int lane, int /*q*/) { return lane % 16; }
  static RP_DEVICE int vector(int lane, int r) { return lane / 16 * kVectors + r; }
  static RP_DEVICE int query_of_acc(int /*i*/) { return 0; }
  static RP_DEVICE int column_of_acc(int lane, int i) { return Mma::acc_row(lane, i); }
  static RP_DEVICE float score(const Accumulators (&tiles)[2], int /*q*/, int r, int l) {
    return tiles[(r * kVector + l) / Mma::kAccumulators][l % Mma::kAccumulators];
  }
  static RP_DEVICE void multiply(Accumulators& acc, const Operand& by_query, const Operand& other) {
    Mma::multiply(acc, other, by_query);
  }
  static RP_DEVICE void as_operand(Operand& operand, const Vector (&weights)[kQueries][kVectors]) {
    RP_EACH (r, kVectors) {
      if constexpr (Mma::kRepeats) {
        const bool is_low = threadIdx.x % kWave < 16;
        RP_EACH (w, 4) {
          const unsigned mine = weights[0][r].words[w];
          const unsigned theirs = shuffle(mine, 16);
          operand[r].words[w] = is_low ? mine : theirs;
          operand[kVectors + r].words[w] = is_low ? theirs : mine;
        }
      } else {
        operand[r] = weights[0][r];
      }
    }
  }
  template <class Combine>
  static RP_DEVICE float across_keys(float x, Combine combine) {
    if constexpr (kWave == 64) x = combine(x, shuffle(x, 32));
    return combine(x, shuffle(x, 16));
  }
};

#endif

/// One group's values in shared memory. They are transposed as they are written.
template <class Mma, int kRows, int kStride, bool = AttentionTiles<Mma>::kHasLdmatrix>
struct SharedValues {
  using Tiles = AttentionTiles<Mma>;
  alignas(16) typename Mma::Element columns[kRows][kStride];

  /// Swizzles the vectors of a column of floats, so that neighbouring chunks of columns store into different banks.
  static RP_DEVICE int swizzle(int chunk) { return sizeof(typename Mma::Element) == 4 ? chunk % 4 * kVector : 0; }

  RP_DEVICE void put(int key, int chunk, const typename Mma::Vector& values) {
    RP_EACH (l, kVector) columns[chunk * kVector + l][key ^ swizzle(chunk)] = values.stored(l);
  }
  RP_DEVICE void get(typename Tiles::Operand& operand, int tile) const {
    const int lane = threadIdx.x % kWave;
    RP_EACH (p, Mma::kPiecesB) {
      const int column = 16 * tile + Mma::b_row(lane, p);
      operand[p] = load<kVector>(&columns[column][Mma::chunk(lane, p) * kVector ^ swizzle(column / kVector)]);
    }
  }
};

#if defined(RP_MMA_SYNC)
/// The same, in the order of AttentionTiles::key_at(), and transposed as they are read.
template <class Mma, int kRows, int kStride>
struct SharedValues<Mma, kRows, kStride, true> {
  alignas(16) typename Mma::Element rows[kRows][kStride];

  RP_DEVICE void put(int place, int chunk, const typename Mma::Vector& values) {
    store(&rows[place][chunk * kVector], values);
  }
  RP_DEVICE void get(typename AttentionTiles<Mma>::Operand& operand, int tile) const {
    const int lane = threadIdx.x % kWave;
    RP_EACH (p, 2) {
      unsigned* words = operand[p].words;
#if defined(__CUDA_ARCH__)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(static_cast<unsigned>(__cvta_generic_to_shared(&rows[lane][16 * tile + 8 * p])))
                   : "memory");
#else
      const auto bits = [&](int row) -> unsigned {
        return rows[row + lane % 4 * 2][16 * tile + 8 * p + lane / 4].bits;
      };
      RP_EACH (w, 4) words[w] = bits(8 * w) | bits(8 * w + 1) << 16;
#endif
    }
  }
};
#endif

}  // namespace rp
