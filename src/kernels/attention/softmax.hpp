#pragma once

#include "kernels/attention/band.hpp"
#include "kernels/attention/fragments.hpp"
#include "kernels/core/cluster.hpp"

namespace rp {

template <class T, bool kIsMerged>
struct AttentionResultType {
  using Type = T;
};
template <class T>
struct AttentionResultType<T, true> {
  using Type = float;
};

/// One wave's part of a flash attention, apart from the MMAs: its logits, their online softmax, and the accumulators.
///
/// A block splits the keys kKeySplits ways, and merges the results at the end. Each split has kWaves waves, which share
/// the kKeys keys of an iteration and each have kQueryTiles tiles of queries. The block's part of the result is
/// kColumns wide. A query's "top" is its running maximum, and its "total" its running sum.
///
/// `logits(row, chunk, scores, sides, bias)` turns the scores of the keys from 8 * chunk on into logits, in place.
/// `sides` are those of KeyBand, and `bias` is what `bias(row, chunk)` loaded earlier.
template <class Config>
class OnlineSoftmax {
  using T = typename Config::Mma::Element;
  using Tiles = AttentionTiles<typename Config::Mma>;
  using Band = KeyBand<Config>;
  static constexpr int kKeySplits = Config::kKeySplits, kWaves = Config::kWaves, kQueryTiles = Config::kQueryTiles;
  static constexpr int kKeys = Config::kKeys, kGroups = kKeys / kKeyGroup, kColumns = Config::kColumns;
  static constexpr int kQueries = Tiles::kQueries, kVectors = Tiles::kVectors;
  static constexpr int kAccumulators = Config::Mma::kAccumulators;
  static constexpr bool kIsExact = Config::kIsExact != 0, kSplitsOperands = kIsSplit<typename Config::Mma>;
  using Stored = typename AttentionResultType<T, (kKeySplits > 1)>::Type;

 public:
  static constexpr int kWaveRows = 16 * kQueryTiles, kRows = kWaveRows * kWaves;

  /// One Each for every vector of the lane's logits in an iteration.
  template <class Each>
  using PerVector = Each[kQueryTiles][kQueries][kGroups][kVectors];
  using Logits = PerVector<float[kVector]>;
  using PerQuery = float[kQueryTiles][kQueries];

  /// Of one split, in shared memory. They are normalised if it is the only one.
  struct Results {
    alignas(16) Stored rows[kRows][padded_row(kColumns)];
    Pack<float, 2> top_and_total[kRows];
  };

  static RP_DEVICE int lane() { return threadIdx.x % kWave; }
  static RP_DEVICE int wave() { return wave_index() % kWaves; }
  static RP_DEVICE int split() { return kKeySplits == 1 ? 0 : wave_index() / kWaves; }
  static RP_DEVICE int first_row(int tile) { return 16 * (wave() * kQueryTiles + tile); }
  static RP_DEVICE int first_key(int iteration) { return (iteration * kKeySplits + split()) * kKeys; }
  static RP_DEVICE int row_of(int tile, int query) { return first_row(tile) + Tiles::query(lane(), query); }
  static RP_DEVICE int chunk_of(int first, int group, int vector) {
    return first / kVector + group * (kKeyGroup / kVector) + Tiles::vector(lane(), vector);
  }

#if defined(RP_HAS_WGMMA)
  /// A barrier for the waves of one split.
  static RP_DEVICE void sync_split() {
    if constexpr (kKeySplits == 1) {
      __syncthreads();
    } else {
      meet_at<kWaves * kWave>(1 + split());
    }
  }
  /// The logit that a wgmma's accumulator `i` is the score of.
  static RP_DEVICE float& at_accumulator(Logits& x, int i) {
    return x[0][i / 2 % 2][i / 16][0][i % 16 / 4 * 2 + i % 2];
  }
#endif

  /// A score from its accumulator. One that overflowed with split operands becomes NaN, for mend_rows().
  static RP_DEVICE float unscaled(float sum) { return kSplitsOperands ? fma(sum, 0.f, sum * kSplitUnscale) : sum; }

  /// Calls `visit(tile, query, group, vector)` for each place in a PerVector.
  template <class Visitor>
  static RP_DEVICE void each_vector(const Visitor& visit) {
    RP_EACH (g, kGroups)
      RP_EACH (t, kQueryTiles)
        RP_EACH (i, kQueries)
          RP_EACH (r, kVectors) visit(t, i, g, r);
  }

  template <class Biases, class Loader>
  static RP_DEVICE void load_biases(Biases& biases, const Loader& bias, int first) {
    each_vector([&](int t, int i, int g, int r)
                    RP_INLINE { biases[t][i][g][r] = bias(row_of(t, i), chunk_of(first, g, r)); });
  }

  /// Turns the scores of the keys from `first` on into logits. Away from the band's edges, their masks fold away.
  template <class Map, class Biases>
  static RP_DEVICE void to_logits(Logits& x, const Map& logits, const Biases& biases, const Band& band, int first) {
    const auto map = [&](bool is_inside) RP_INLINE {
      each_vector([&](int t, int i, int g, int r) RP_INLINE {
        const int chunk = chunk_of(first, g, r);
        RP_LANES(float, sides, kVector,
                 is_inside ? 0 : band.side(row_of(t, i), chunk_of(first, 0, r) * kVector, g * kKeyGroup + l));
        logits(row_of(t, i), chunk, x[t][i][g][r], sides, biases[t][i][g][r]);
      });
    };
    if (!Config::kReadsSides || band.covers(first_row(0), kWaveRows, first, kKeys)) {
      map(true);
    } else {
      map(false);
    }
  }

  static RP_DEVICE void hide_missing_keys(Logits& x, int keys, int first) {
    if (keys % (kKeySplits * kKeys) == 0 || first + kKeys <= keys) return;
    each_vector([&](int t, int i, int g, int r) RP_INLINE {
      const int left = keys - chunk_of(first, g, r) * kVector;
      RP_EACH (l, kVector) x[t][i][g][r][l] = l < left ? x[t][i][g][r][l] : minus_infinity();
    });
  }

  RP_DEVICE void reset() {
    RP_EACH (t, kQueryTiles) {
      RP_EACH (i, kQueries) {
        top_[t][i] = minus_infinity();
        total_[t][i] = 0;
      }
      RP_EACH (c, kColumns / 16)
        RP_EACH (i, kAccumulators) acc[t][c][i] = 0;
    }
  }

  /// Takes in an iteration's logits. If that moves the tops, it calls `on_move` with the factors for rescale().
  template <class OnMove>
  RP_DEVICE void find_tops(Logits& x, bool follows_others, const OnMove& on_move) {
    // Most iterations skip the rescaling: a logit may exceed its top by up to kSlack. The top must also be below
    // kSmall, so that scaling it before the subtraction loses no accuracy.
    constexpr float kSlack = 4, kSmall = 512;
    static_assert(kSlack * kLog2E + kWeightExponent<T> < 15.9f, "the largest weight must fit a float16");
    PerQuery highs;
    bool keeps_tops = true;
    RP_EACH (t, kQueryTiles) {
      RP_EACH (i, kQueries) {
        RP_LANES(float, vectors, kGroups* kVectors, highest<kVector>(x[t][i][l / kVectors][l % kVectors]));
        highs[t][i] = highest<kGroups * kVectors>(vectors);
        shifts_[t][i] = fma(top_[t][i], -kLog2E, kWeightExponent<T>);
        keeps_tops &= highs[t][i] <= top_[t][i] + kSlack && abs(top_[t][i]) < kSmall;
      }
    }
    if (!kIsExact && follows_others && in_all_lanes(keeps_tops)) return;
    PerQuery factors;
    RP_EACH (t, kQueryTiles) {
      RP_EACH (i, kQueries) {
        const float top =
            Tiles::across_keys(::fmaxf(top_[t][i], highs[t][i]), [](float a, float b) { return ::fmaxf(a, b); });
        factors[t][i] = follows_others ? weight_of(top_[t][i] - shift_for(top)) : 0;
        top_[t][i] = top;
        total_[t][i] *= factors[t][i];
        shifts_[t][i] = kWeightExponent<T>;
        RP_EACH (g, kGroups)
          RP_EACH (r, kVectors)
            RP_EACH (l, kVector) x[t][i][g][r][l] -= shift_for(top);
      }
    }
    on_move(factors);
  }

  RP_DEVICE void rescale(const PerQuery& factors) {
    RP_EACH (t, kQueryTiles)
      RP_EACH (c, kColumns / 16)
        RP_EACH (i, kAccumulators) acc[t][c][i] *= factors[t][Tiles::query_of_acc(i)];
  }

  /// After find_tops(), turns one group's logits into weights.
  RP_DEVICE void exponentiate(Logits& x, int group) {
    RP_EACH (t, kQueryTiles) {
      RP_EACH (i, kQueries) {
        RP_EACH (r, kVectors) {
          float(&lanes)[kVector] = x[t][i][group][r];
          RP_EACH (l, kVector) lanes[l] = power_of_two(fma(lanes[l], kLog2E, shifts_[t][i]));
          total_[t][i] += fold<kVector>(lanes, [](float a, float b) { return a + b; });
        }
      }
    }
  }

  static RP_DEVICE void as_operand(typename Tiles::Operand& operand, const Logits& weights, int tile, int group) {
    typename Tiles::Vector vectors[kQueries][kVectors];
    RP_EACH (i, kQueries)
      RP_EACH (r, kVectors) vectors[i][r] = pack<T>(weights[tile][i][group][r]);
    Tiles::as_operand(operand, vectors);
  }

  /// Leaves the results in `splits`, in place of their tiles. Returns false if the block must start again, because the
  /// keys outside a soft band count. With kPermutesColumns, each 32 columns are in the order of key_at().
  template <bool kPermutesColumns = false, class Split>
  RP_DEVICE bool finish(Split* splits, Band& band) {
    publish<kPermutesColumns>(splits[split()].results);
    __syncthreads();
    if constexpr (Band::kIsSoft) {
      bool all_see_keys = true;
      RP_EACH (i, (kRows + kWave - 1) / kWave) {
        RP_LANES(float, tops, kKeySplits, splits[l].results.top_and_total[(i * kWave + lane()) % kRows][0]);
        all_see_keys &= highest<kKeySplits>(tops) >= kLowestVisibleLogit;
      }
      const bool is_done = in_all_lanes(all_see_keys) || !band.open();
      // What comes next may overwrite the tops.
      if (!is_done || kSplitsOperands) __syncthreads();
      return is_done;
    }
    return true;
  }

  template <class Split, int N>
  static RP_DEVICE void result(const Split* splits, float (&lanes)[N], int row, int column) {
    if constexpr (kKeySplits == 1) {
      read(lanes, &splits[0].results.rows[row][column]);
    } else {
      const float total =
          merged<kKeySplits>([&](int i) RP_INLINE { return &splits[i].results; }, lanes, row, column)[1];
      RP_EACH (l, N) lanes[l] = normalised(lanes[l], total);
    }
  }

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  /// After finish(), gives the cluster's first block the results of all its blocks.
  template <int kBlocks, class Split>
  static RP_DEVICE void merge_cluster(Split* splits) {
    static_assert(kKeySplits > 1 && !Band::kIsSoft && !kSplitsOperands);
    const auto own = [&](int i) RP_INLINE { return &splits[i].results; };
    const auto theirs = [&](int block) RP_INLINE { return in_block(block, &splits[0].results); };
    merge_into_first<kKeySplits>(splits, own, true, []() RP_INLINE { __syncthreads(); });
    meet_in_cluster();
    // The others must not end while the first reads their memory.
    merge_into_first<kBlocks>(splits, theirs, blockIdx.x % kBlocks == 0, []() RP_INLINE { meet_in_cluster(); });
    __syncthreads();
  }
#endif

  static RP_DEVICE float normalised(float sum, float total) {
    return Config::kZeroEmptyRows && !(total > 0) ? 0 : sum * (kIsExact ? 1 / total : inverse(total));
  }

  typename Tiles::Accumulators acc[kQueryTiles][kColumns / 16];

 private:
  /// Sets `lanes` to the sums of the kCount Results that `part` points to, and gives their common top and total.
  template <int kCount, class Part, int N>
  static RP_DEVICE Pack<float, 2> merged(const Part& part, float (&lanes)[N], int row, int column) {
    Pack<float, 2> parts[kCount];
    RP_EACH (i, kCount) parts[i] = part(i)->top_and_total[row];
    RP_LANES(float, tops, kCount, parts[l][0]);
    const float top = highest<kCount>(tops);
    float total = 0;
    RP_EACH (i, kCount) {
      float partial[N];
      read(partial, &part(i)->rows[row][column]);
      const float weight = weight_of(tops[i] - shift_for(top));
      total = fma(weight, parts[i][1], total);
      RP_EACH (l, N) lanes[l] = i == 0 ? weight * partial[l] : fma(weight, partial[l], lanes[l]);
    }
    return {{top, total}};
  }

  /// Leaves the merged parts as the results of split 0, and the other splits empty. `barrier` comes between the reads
  /// and the writes.
  template <int kCount, class Split, class Part, class Barrier>
  static RP_DEVICE void merge_into_first(Split* splits, const Part& part, bool is_wanted, const Barrier& barrier) {
    constexpr int kAcross = kColumns / 4, kAll = kRows * kAcross, kThreads = kKeySplits * kWaves * kWave;
    constexpr int kMine = (kAll + kThreads - 1) / kThreads;
    float sums[kMine][4];
    Pack<float, 2> top_and_total[kMine];
    const auto each = [&](const auto& visit) RP_INLINE {
      RP_EACH (i, kMine) {
        const int item = i * kThreads + static_cast<int>(threadIdx.x);
        if (is_wanted && item < kAll) visit(i, item / kAcross, item % kAcross * 4);
      }
    };
    each([&](int i, int row, int column) RP_INLINE { top_and_total[i] = merged<kCount>(part, sums[i], row, column); });
    barrier();
    each([&](int i, int row, int column) RP_INLINE {
      RP_EACH (s, kKeySplits) {
        Results& to = splits[s].results;
        store(&to.rows[row][column], s == 0 ? pack<float>(sums[i]) : Pack<float, 4>{});
        if (column == 0) to.top_and_total[row] = s == 0 ? top_and_total[i] : Pack<float, 2>{{minus_infinity(), 0}};
      }
    });
  }

  template <bool kPermutesColumns>
  RP_DEVICE void publish(Results& results) {
    RP_EACH (t, kQueryTiles) {
      RP_LANES(float, totals, kQueries, total_[t][l]);
      if constexpr (kSplitsOperands) {
        RP_EACH (c, kColumns / 16) {
          RP_EACH (i, kAccumulators) {
            // A sum that is not finite makes NaN of the total, for mend_rows().
            totals[Tiles::query_of_acc(i)] = fma(acc[t][c][i], 0.f, totals[Tiles::query_of_acc(i)]);
            acc[t][c][i] *= kSplitUnscale;
          }
        }
      }
      RP_EACH (i, kQueries) totals[i] = Tiles::across_keys(totals[i], [](float a, float b) { return a + b; });
      RP_EACH (c, kColumns / 16) {
        RP_EACH (pair, kAccumulators / 2) {
          const int i = Tiles::query_of_acc(2 * pair);
          RP_LANES(float, sums, 2,
                   kKeySplits == 1 ? normalised(acc[t][c][2 * pair + l], totals[i]) : acc[t][c][2 * pair + l]);
          const int column = c % 2 * 16 + Tiles::column_of_acc(lane(), 2 * pair);
          Stored* to = &results.rows[row_of(t, i)][c / 2 * 32 + (kPermutesColumns ? Tiles::key_at(column) : column)];
          if constexpr (Tiles::kPairsColumns) {
            store(to, pack<Stored>(sums));
          } else {
            RP_EACH (l, 2) to[2 * l] = narrow<Stored>(sums[l]);
          }
        }
      }
      if constexpr (kKeySplits > 1 || Band::kIsSoft || kSplitsOperands) {
        RP_EACH (i, kQueries)
          if (Tiles::vector(lane(), 0) == 0) results.top_and_total[row_of(t, i)] = {{top_[t][i], totals[i]}};
      }
    }
  }

  template <int N>
  static RP_DEVICE float highest(const float* x) {
    if constexpr (N == 1) {
      return *x;
    } else {
      return ::fmaxf(highest<N / 2>(x), highest<N - N / 2>(x + N / 2));
    }
  }

  template <int N>
  static RP_DEVICE void read(float (&lanes)[N], const Stored* from) {
    if constexpr (N == 1) {
      lanes[0] = widen(*from);
    } else {
      const auto packed = load<N>(from);
      RP_EACH (l, N) lanes[l] = packed[l];
    }
  }

  PerQuery top_;
  PerQuery total_;   ///< Of this lane's keys.
  PerQuery shifts_;  ///< To be added to the exponents of this iteration's weights.
};

}  // namespace rp
