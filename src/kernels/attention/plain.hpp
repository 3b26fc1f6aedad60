#pragma once

#include "kernels/core/reduce.hpp"
#include "kernels/mma/mma.hpp"

namespace rp {

/// Attention for 16 queries of one head. Keys come kKeys at a time under a running softmax, so the scores never leave
/// the chip. The queries are kSteps unit steps long, and the result is kTiles tiles wide.
template <class Unit, int kWaves, int kKeys, int kSteps, int kTiles, bool kZeroEmptyRows>
class Attention {
  using T = typename Unit::Element;
  static constexpr int kThreads = kWaves * kWave;
  static constexpr int kKeySteps = kKeys / Unit::kStep;
  // With fewer result tiles than waves, the waves split the keys as well.
  static constexpr int kSpare = kWaves >= 4 * kTiles ? 4 : kWaves >= 2 * kTiles ? 2 : 1;
  static constexpr int kParts = kSpare < kKeySteps ? kSpare : kKeySteps;
  static constexpr int kPartSteps = kKeySteps / kParts;
  static constexpr int kJobs = (kTiles * kParts + kWaves - 1) / kWaves;
  static constexpr bool kValuesFit = kJobs * kPartSteps * sizeof(TileB<Unit>) <= 128;
  static constexpr float kWeightScale = 1 << static_cast<int>(kWeightExponent<T>);
  static constexpr int kRowThreads = kThreads >= 16 ? kThreads / 16 : 1;
  static constexpr int kRuns = kKeys / kRun / kRowThreads;

 public:
  struct Shared {
    PartialSums<1, 16, kKeys> scores;
    PartialSums<kParts, 16, 16 * kTiles> sums;
    alignas(16) T weights[16][kKeys + kRun];
    float top[16];
    float total[16];
    float rescale[16];
  };

  RP_DEVICE Attention(Shared& shared, int keys) : shared_{shared}, keys_{keys} {}

  /// `q` and `k` are `Run(position, chunk)`: 8 elements of one query or key. `v(column, chunk)` gives those of 8 keys.
  /// `logits(row, run, scores)` turns the scores of keys 8 * run onward into logits, in place.
  template <class Q, class K, class V, class Logits>
  RP_DEVICE void attend(const Q& q, const K& k, const V& v, const Logits& logits) {
    const auto weights = [&](int /*tile*/, int row, int step, int chunk) {
      return load<kRun>(&shared_.weights[row][step * Unit::kStep + chunk * kRun]);
    };
    TileSums<Unit> sums[kJobs];
    for (int first = 0; first < keys_; first += kKeys) {
      // Loading the values now hides their latency behind the softmax.
      TileB<Unit> values[kJobs][kValuesFit ? kPartSteps : 1];
      if constexpr (kValuesFit) {
        RP_EACH (j, kJobs)
          RP_EACH (s, kPartSteps) values[j][s].load(by_tile(v), tile(j), first / Unit::kStep + step(j, s));
      }
      score(q, k, first);
      __syncthreads();
      weigh(logits, first);
      __syncthreads();
      RP_EACH (j, kJobs) {
        if (first > 0) sums[j].scale_rows(shared_.rescale);
        RP_EACH (s, kPartSteps) {
          if constexpr (!kValuesFit) values[j][0].load(by_tile(v), tile(j), first / Unit::kStep + step(j, s));
          TileA<Unit> left;
          left.load(weights, 0, step(j, s));
          sums[j].add(left, values[j][kValuesFit ? s : 0]);
        }
      }
    }
    RP_EACH (j, kJobs) {
      if (job(j) < kTiles * kParts) {
        sums[j].store(&shared_.sums.parts[job(j) % kParts][0][16 * tile(j)], decltype(shared_.sums)::kStride);
      }
    }
    __syncthreads();
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    shared_.sums.total(lanes, row, column);
    const float total = shared_.total[row];
    const float scale = 1.0f / total;
    RP_EACH (l, N) lanes[l] = kZeroEmptyRows && !(total > 0) ? 0 : lanes[l] * scale;
  }

 private:
  static RP_DEVICE int wave() { return threadIdx.x / kWave % kWaves; }
  // A job is one part of the keys for one tile. A wave without one repeats the last tile, and stores nothing.
  static RP_DEVICE int job(int j) { return j * kWaves + wave(); }
  static RP_DEVICE int tile(int j) { return min(job(j) / kParts, kTiles - 1); }
  static RP_DEVICE int step(int j, int s) { return job(j) % kParts * kPartSteps + s; }
  static RP_DEVICE float exponential(float x) { return sizeof(T) == 2 ? fast_exp(x) : exp(x); }

  template <class Loader>
  static RP_DEVICE auto by_tile(const Loader& loader) {
    return [&loader](int tile, int row, int step, int chunk)
               RP_INLINE { return loader(16 * tile + row, step * (Unit::kStep / kRun) + chunk); };
  }

  template <class Q, class K>
  RP_DEVICE void score(const Q& q, const K& k, int first) {
    RP_EACH (i, kKeys / 16 / kWaves) {
      const int key_tile = i * kWaves + wave();
      TileSums<Unit> scores;
      RP_EACH (s, kSteps) {
        TileA<Unit> queries;
        TileB<Unit> keys;
        queries.load(by_tile(q), 0, s);
        keys.load(by_tile(k), first / 16 + key_tile, s);
        scores.add(queries, keys);
      }
      scores.store(&shared_.scores.parts[0][0][16 * key_tile], decltype(shared_.scores)::kStride);
    }
  }

  template <class Logits>
  RP_DEVICE void weigh(const Logits& logits, int first) {
    const float minus_infinity = bit_cast<float>(0xff800000u);
    const int member = threadIdx.x % kRowThreads;
    RP_EACH (turn, 16 * kRowThreads / kThreads) {
      const int row = turn + threadIdx.x / kRowThreads % 16;
      const float old_top = first > 0 ? shared_.top[row] : minus_infinity;
      const float old_total = first > 0 ? shared_.total[row] : 0;
      float x[kRuns][kRun];
      float top = old_top;
      RP_EACH (r, kRuns) {
        const int key = (r * kRowThreads + member) * kRun;
        shared_.scores.total(x[r], row, key);
        logits(row, (first + key) / kRun, x[r]);
        RP_EACH (l, kRun) {
          if (keys_ % kKeys != 0 && first + key + l >= keys_) x[r][l] = minus_infinity;
          top = ::fmaxf(top, x[r][l]);
        }
      }
      top = across<kRowThreads>(top, [](float a, float b) { return ::fmaxf(a, b); });
      // While every key so far is masked, weigh them all zero; a later one may not be.
      const float shift = top == minus_infinity ? 0 : top;
      float total = 0;
      RP_EACH (r, kRuns) {
        RP_LANES(float, weights, kRun, exponential(x[r][l] - shift) * kWeightScale);
        RP_EACH (l, kRun) total += weights[l];
        store(&shared_.weights[row][(r * kRowThreads + member) * kRun], pack<T>(weights));
      }
      total = across<kRowThreads>(total, [](float a, float b) { return a + b; });
      if (member == 0) {
        const float rescale = exponential(old_top - shift);
        shared_.top[row] = top;
        shared_.total[row] = fma(old_total, rescale, total);
        shared_.rescale[row] = rescale;
      }
    }
  }

  Shared& shared_;
  int keys_;
};

}  // namespace rp
