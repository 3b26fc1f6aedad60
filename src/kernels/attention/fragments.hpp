#pragma once

#include "kernels/core/quick.hpp"
#include "kernels/core/reduce.hpp"
#include "kernels/mma/mma.hpp"

// How each matrix unit holds attention's tiles, so that its sums serve as its next operand without leaving registers.
//
// Keys come in groups of 32, which are two tiles of scores and one step of the second product. Place p of a group holds
// key key_at(p). That order leaves each lane whole runs of 8 keys: for each of its kQueries queries, kRuns of them.
namespace rp {

constexpr int kKeyGroup = 32;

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

/// exp(x) for a weight that is summed with one of 1, so that subnormal results may be zero.
RP_DEVICE float weight_of(float x) { return power_of_two(x * kLog2E); }

template <class T>
struct AttentionTiles;

#if defined(RP_UNIT_MMA_SYNC)

template <class T>
struct AttentionTiles {
  using Unit = MatrixUnit<T>;
  using Run = typename Unit::Run;
  using Operand = Run[Unit::kPiecesA];
  using Sums = float[Unit::kSums];
  static constexpr int kQueries = 2, kRuns = 1, kKeyStride = Unit::kStep;
  static constexpr bool kPairsColumns = true;

  static RP_DEVICE int key_at(int place) { return place % 8 / 2 * 8 + place / 8 * 2 + place % 2; }
  static RP_DEVICE int query(int lane, int q) { return lane / 4 + 8 * q; }
  static RP_DEVICE int run(int lane, int /*r*/) { return lane % 4; }
  static RP_DEVICE int query_of_sum(int i) { return i / 2 % 2; }
  static RP_DEVICE int column_of_sum(int lane, int i) { return Unit::sum_column(lane, i); }
  static RP_DEVICE float score(const Sums (&tiles)[2], int q, int /*r*/, int l) {
    return tiles[l / 4][l / 2 % 2 * 4 + 2 * q + l % 2];
  }
  static RP_DEVICE void multiply(Sums& sums, const Operand& by_query, const Operand& other) {
    Unit::multiply(sums, by_query, other);
  }
  static RP_DEVICE void as_operand(Operand& operand, const Run (&weights)[kQueries][kRuns]) {
    RP_EACH (q, kQueries) operand[q] = weights[q][0];
  }
  /// Over the lanes that share a query.
  template <class Combine>
  static RP_DEVICE float across_keys(float x, Combine combine) {
    return across<4>(x, combine);
  }

  /// One group's values in shared memory. They are transposed as they are read.
  template <int kColumns>
  struct Values {
    alignas(16) T rows[kKeyGroup][kColumns + kRun];

    RP_DEVICE void put(int place, int chunk, const Run& values) { store(&rows[place][chunk * kRun], values); }
    RP_DEVICE void get(Operand& operand, int tile) const {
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
};

#elif !defined(RP_UNIT_NONE)

// A lane's sums are a column, and its operand a row, so both products are computed transposed.
template <class T>
struct AttentionTiles {
  using Unit = MatrixUnit<T>;
  using Run = typename Unit::Run;
  using Operand = Run[Unit::kPiecesA];
  using Sums = float[Unit::kSums];
  static constexpr int kQueries = 1, kRuns = Unit::kSums / 4, kKeyStride = Unit::kStep + kRun;
  static constexpr bool kPairsColumns = !Unit::kRepeats;

  static RP_DEVICE int key_at(int place) {
    const int row = place % 16;
    const int owner = Unit::kRepeats ? row % 2 : row / Unit::kSums;
    return (2 * owner + place / 16) * Unit::kSums + (Unit::kRepeats ? row / 2 : row % Unit::kSums);
  }
  static RP_DEVICE int query(int lane, int /*q*/) { return lane % 16; }
  static RP_DEVICE int run(int lane, int r) { return lane / 16 * kRuns + r; }
  static RP_DEVICE int query_of_sum(int /*i*/) { return 0; }
  static RP_DEVICE int column_of_sum(int lane, int i) { return Unit::sum_row(lane, i); }
  static RP_DEVICE float score(const Sums (&tiles)[2], int /*q*/, int r, int l) {
    return tiles[(r * kRun + l) / Unit::kSums][l % Unit::kSums];
  }
  static RP_DEVICE void multiply(Sums& sums, const Operand& by_query, const Operand& other) {
    Unit::multiply(sums, other, by_query);
  }
  static RP_DEVICE void as_operand(Operand& operand, const Run (&weights)[kQueries][kRuns]) {
    RP_EACH (r, kRuns) {
      if constexpr (Unit::kRepeats) {
        const bool is_low = threadIdx.x % kWave < 16;
        RP_EACH (w, 4) {
          const unsigned mine = weights[0][r].words[w];
          const unsigned theirs = shuffle(mine, 16);
          operand[r].words[w] = is_low ? mine : theirs;
          operand[kRuns + r].words[w] = is_low ? theirs : mine;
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

  /// One group's values in shared memory. They are transposed as they are written.
  template <int kColumns>
  struct Values {
    alignas(16) T columns[kColumns][kKeyGroup + kRun];

    RP_DEVICE void put(int place, int chunk, const Run& values) {
      RP_EACH (l, kRun)
        columns[chunk * kRun + l][key_at(place)] = {static_cast<unsigned short>(values.words[l / 2] >> l % 2 * 16)};
    }
    RP_DEVICE void get(Operand& operand, int tile) const {
      const int lane = threadIdx.x % kWave;
      RP_EACH (p, Unit::kPiecesA) operand[p] = load<kRun>(&columns[16 * tile + lane % 16][Unit::chunk(lane, p) * kRun]);
    }
  };
};

#endif

}  // namespace rp
