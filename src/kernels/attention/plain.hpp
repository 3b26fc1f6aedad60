#pragma once

#include "kernels/attention/band.hpp"
#include "kernels/attention/fragments.hpp"

namespace rp {

/// Outside PlainAttention, so that horizontally fused kernels with equal sizes share one.
template <class T, int kKeys, int kParts, int kColumns>
struct PlainAttentionShared {
  SharedAccumulators<1, 16, kKeys> scores;
  SharedAccumulators<kParts, 16, kColumns> acc;
  alignas(16) T weights[16][padded_row(kKeys)];
  float top[16];
  float total[16];
  float rescale[16];
};

/// Attention for 16 queries of one head, on any MMA. Keys come kKeys at a time under an online softmax, with the scores
/// in shared memory. A query is kSteps MMA steps long, and the result is kColumns wide.
template <class Config>
class PlainAttention {
  using Mma = typename Config::Mma;
  static constexpr int kWaves = Config::kWaves, kKeys = Config::kKeys, kSteps = Config::kSteps;
  static constexpr int kTiles = Config::kColumns / 16;
  static constexpr bool kZeroEmptyRows = Config::kZeroEmptyRows != 0;
  using T = typename Mma::Element;
  static constexpr int kThreads = kWaves * kWave;
  static constexpr int kKeySteps = kKeys / Mma::kStep;
  // With fewer result tiles than waves, the waves split the keys as well.
  static constexpr int kSpare = kWaves >= 4 * kTiles ? 4 : kWaves >= 2 * kTiles ? 2 : 1;
  static constexpr int kParts = kSpare < kKeySteps ? kSpare : kKeySteps;
  static constexpr int kPartSteps = kKeySteps / kParts;
  static constexpr int kJobs = (kTiles * kParts + kWaves - 1) / kWaves;
  static constexpr bool kValuesFit = kJobs * kPartSteps * sizeof(FragmentB<Mma>) <= 128;
  static constexpr float kWeightScale = 1 << static_cast<int>(kWeightExponent<T>);
  static constexpr int kRowThreads = kThreads >= 16 ? kThreads / 16 : 1;
  static constexpr int kVectors = kKeys / kVector / kRowThreads;

 public:
  using Shared = PlainAttentionShared<T, kKeys, kParts, 16 * kTiles>;

  RP_DEVICE PlainAttention(Shared& shared, KeyBand<Config> band) : shared_{shared}, band_{band} {}

  /// `q` and `k` are `Vector(position, chunk)`: 8 elements of one query or key. `v(column, chunk)` gives those of 8
  /// keys. `bias` and `logits` are as for OnlineSoftmax.
  template <class Q, class K, class V, class Bias, class Map>
  RP_DEVICE void attend(const Q& q, const K& k, const V& v, const Bias& bias, const Map& logits) {
    const auto logits_at = [&](int row, int key, float(&x)[kVector]) RP_INLINE {
      RP_LANES(float, sides, kVector, band_.side(row, key, l));
      logits(row, key / kVector, x, sides, bias(row, key / kVector));
    };
    do take_keys(q, k, v, logits_at);
    while (must_repeat());
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    shared_.acc.total(lanes, row, column);
    const float total = shared_.total[row];
    const float scale = 1.0f / total;
    RP_EACH (l, N) lanes[l] = kZeroEmptyRows && !(total > 0) ? 0 : lanes[l] * scale;
  }

 private:
  static RP_DEVICE int wave() { return wave_index() % kWaves; }
  // A job is one part of the keys for one tile. A wave without one repeats the last tile, and stores nothing.
  static RP_DEVICE int job(int j) { return j * kWaves + wave(); }
  static RP_DEVICE int tile(int j) { return min(job(j) / kParts, kTiles - 1); }
  static RP_DEVICE int step(int j, int s) { return job(j) % kParts * kPartSteps + s; }
  static RP_DEVICE float exponential(float x) { return sizeof(T) == 2 ? fast_exp(x) : exp(x); }

  template <class Loader>
  static RP_DEVICE auto by_tile(const Loader& loader) {
    return [&loader](int tile, int row, int step, int chunk)
               RP_INLINE { return loader(16 * tile + row, step * (Mma::kStep / kVector) + chunk); };
  }

  /// Whether the keys outside a soft band count.
  RP_DEVICE bool must_repeat() {
    if constexpr (KeyBand<Config>::kIsSoft) {
      bool all_see_keys = true;
      RP_EACH (row, 16) all_see_keys &= shared_.top[row] >= kLowestVisibleLogit;
      return !all_see_keys && band_.open();
    }
    return false;
  }

  template <class Q, class K, class V, class Logits>
  RP_DEVICE void take_keys(const Q& q, const K& k, const V& v, const Logits& logits) {
    const auto weights = [&](int /*tile*/, int row, int step, int chunk) {
      return load<kVector>(&shared_.weights[row][step * Mma::kStep + chunk * kVector]);
    };
    AccumulatorTile<Mma> acc[kJobs];
    const auto iterations = band_.template iterations<16, kKeys>();
    RP_FOR(iteration, iterations.count) {
      const int first = (iterations.first + iteration) * kKeys;
      // Loading the values now hides their latency behind the softmax.
      FragmentB<Mma> values[kJobs][kValuesFit ? kPartSteps : 1];
      if constexpr (kValuesFit) {
        RP_EACH (j, kJobs)
          RP_EACH (s, kPartSteps) values[j][s].load(by_tile(v), tile(j), first / Mma::kStep + step(j, s));
      }
      score(q, k, first);
      __syncthreads();
      weigh(logits, first, iteration > 0);
      __syncthreads();
      RP_EACH (j, kJobs) {
        if (iteration > 0) acc[j].scale_rows(shared_.rescale);
#if defined(RP_AMD_GPU)
#pragma unroll(kValuesFit ? kPartSteps : 1)  // see RP_EACH_LOADING
        for (int s = 0; s < kPartSteps; ++s) {
#else
        RP_EACH (s, kPartSteps) {
#endif
          if constexpr (!kValuesFit) values[j][0].load(by_tile(v), tile(j), first / Mma::kStep + step(j, s));
          FragmentA<Mma> left;
          left.load(weights, 0, step(j, s));
          acc[j].add(left, values[j][kValuesFit ? s : 0]);
        }
      }
    }
    RP_EACH (j, kJobs) {
      if (job(j) < kTiles * kParts) {
        acc[j].store(&shared_.acc.parts[job(j) % kParts][0][16 * tile(j)], decltype(shared_.acc)::kStride);
      }
    }
    __syncthreads();
  }

  template <class Q, class K>
  RP_DEVICE void score(const Q& q, const K& k, int first) {
    RP_EACH (i, kKeys / 16 / kWaves) {
      const int key_tile = i * kWaves + wave();
      AccumulatorTile<Mma> scores;
      RP_EACH_LOADING(s, kSteps) {
        FragmentA<Mma> queries;
        FragmentB<Mma> keys;
        queries.load(by_tile(q), 0, s);
        keys.load(by_tile(k), first / 16 + key_tile, s);
        scores.add(queries, keys);
      }
      scores.store(&shared_.scores.parts[0][0][16 * key_tile], decltype(shared_.scores)::kStride);
    }
  }

  template <class Logits>
  RP_DEVICE void weigh(const Logits& logits, int first, bool follows_others) {
    const int member = threadIdx.x % kRowThreads;
    RP_EACH (iteration, 16 * kRowThreads / kThreads) {
      const int row = iteration + threadIdx.x / kRowThreads % 16;
      const float old_top = follows_others ? shared_.top[row] : minus_infinity();
      const float old_total = follows_others ? shared_.total[row] : 0;
      float x[kVectors][kVector];
      float top = old_top;
      RP_EACH (r, kVectors) {
        const int key = (r * kRowThreads + member) * kVector;
        shared_.scores.total(x[r], row, key);
        logits(row, first + key, x[r]);
        RP_EACH (l, kVector) {
          if (band_.keys() % kKeys != 0 && first + key + l >= band_.keys()) x[r][l] = minus_infinity();
          top = ::fmaxf(top, x[r][l]);
        }
      }
      top = across<kRowThreads>(top, [](float a, float b) { return ::fmaxf(a, b); });
      const float shift = shift_for(top);
      float total = 0;
      RP_EACH (r, kVectors) {
        RP_LANES(float, weights, kVector, exponential(x[r][l] - shift) * kWeightScale);
        RP_EACH (l, kVector) total += weights[l];
        store(&shared_.weights[row][(r * kRowThreads + member) * kVector], pack<T>(weights));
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
  KeyBand<Config> band_;
};

}  // namespace rp
