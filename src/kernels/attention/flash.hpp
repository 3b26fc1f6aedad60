#pragma once

#include "kernels/attention/fragments.hpp"

namespace rp {

/// Flash attention on matrix cores, with the scores and an online softmax in registers.
///
/// A block splits the keys kKeySplits ways, and merges the results at the end. Each split has kWaves waves, which share
/// the kKeys keys of an iteration and each have kQueryTiles tiles of queries. A query is kSteps MMA steps long, and the
/// block's part of the result is kColumns wide. A query's "top" is its running maximum, and its "total" its running
/// sum.
///
/// `q`, `k` and `v` are `Vector(position, chunk)`: 8 elements of one query, key or value. `logits(row, chunk, scores)`
/// turns the scores of the keys from 8 * chunk on into logits, in place. kSkipsMaskedKeys requires that a score of zero
/// gives a logit of minus infinity only where every finite score would.
template <class Config>
class FlashAttention {
  using T = typename Config::Mma::Element;
  static constexpr int kKeySplits = Config::kKeySplits, kWaves = Config::kWaves, kQueryTiles = Config::kQueryTiles;
  static constexpr int kGroups = Config::kKeys / kKeyGroup, kStages = Config::kStages, kSteps = Config::kSteps;
  static constexpr int kColumns = Config::kColumns;
  static constexpr bool kSkipsMaskedKeys = Config::kSkipsMaskedKeys != 0, kZeroEmptyRows = Config::kZeroEmptyRows != 0;
  using Tiles = AttentionTiles<T>;
  using Mma = typename Tiles::Mma;
  using Vector = typename Tiles::Vector;
  using Operand = typename Tiles::Operand;
  using Accumulators = typename Tiles::Accumulators;
  static constexpr int kQueries = Tiles::kQueries, kVectors = Tiles::kVectors, kPieces = Mma::kPiecesA;
  static constexpr int kSplitThreads = kWaves * kWave, kRows = 16 * kQueryTiles * kWaves, kKeys = kGroups * kKeyGroup;
  static constexpr int kStepChunks = Mma::kStep / kVector;
  // A wave that is alone loads its keys straight into its operands.
  static constexpr bool kIsAlone = kWaves == 1;
  static_assert(!kSkipsMaskedKeys || !kIsAlone);

  using Logits = float[kQueryTiles][kQueries][kGroups][kVectors][kVector];
  using PerQuery = float[kQueryTiles][kQueries];

  static_assert(Mma::kStep == kKeyGroup);
  static constexpr FlashLayout kLayout{
      Tiles::kHasLdmatrix, kKeySplits, kWaves, kRows, kColumns, kGroups, kSteps, kStages};

  struct PipelineStage {
    alignas(16) T keys[kLayout.key_steps()][kLayout.key_rows()][kLayout.key_stride()];
    typename Tiles::template Values<kLayout.value_rows(), kLayout.value_stride()> values[kGroups];
    bool is_finite[FlashLayout::kFlags];
  };
  /// A split's results before the merge. Unused if there is only one split.
  struct Partial {
    alignas(16) float acc[kKeySplits > 1 ? kRows : 1][kLayout.result_stride()];
    Pack<float, 2> top_and_total[kKeySplits > 1 ? kRows : 2];
  };
  union Split {
    PipelineStage stages[kStages];
    Partial partial;
    alignas(16) T results[kRows][kLayout.result_stride()];
  };

  /// A thread's vectors of an iteration's keys or values, on their way to shared memory.
  template <int kChunks>
  struct Prefetched {
    static constexpr int kAll = kKeys * kChunks, kMine = (kAll + kSplitThreads - 1) / kSplitThreads;
    Vector vectors[kMine];

    template <class Visitor>
    RP_DEVICE void each(const Visitor& visit) {
      RP_EACH (i, kMine) {
        const unsigned member = threadIdx.x % kSplitThreads;
        // Here a thread's vectors are a constant distance apart, which simplifies their addresses.
        if constexpr (kAll % kSplitThreads == 0 && kSplitThreads % kChunks == 0) {
          visit(vectors[i], i * (kSplitThreads / kChunks) + member / kChunks, member % kChunks);
        } else {
          const unsigned item = i * kSplitThreads + member;
          if (kAll % kSplitThreads == 0 || item < kAll) visit(vectors[i], item / kChunks, item % kChunks);
        }
      }
    }
    template <class Loader>
    RP_DEVICE void fetch(const Loader& loader, int first) {
      each([&](Vector& vector, unsigned place, int chunk) RP_INLINE {
        vector = loader(first + place / kKeyGroup * kKeyGroup + Tiles::key_at(place % kKeyGroup), chunk);
      });
    }
  };

 public:
  struct Shared {
    Split splits[kKeySplits];
  };
  static_assert(sizeof(Shared) == kLayout.bytes());

  /// Without `may_iterate`, one iteration is known to take all the keys.
  RP_DEVICE FlashAttention(Shared& shared, int keys, bool may_iterate = true)
      : shared_{shared}, count_{keys}, may_iterate_{may_iterate} {}

  template <class Q, class K, class V, class Map>
  RP_DEVICE void attend(const Q& q, const K& k, const V& v, const Map& logits) {
    RP_EACH (t, kQueryTiles) {
      RP_EACH (s, kSteps)
        RP_EACH (p, kPieces) queries_[t][s][p] = q(first_row(t) + Mma::a_row(lane(), p), chunk(s, p));
      RP_EACH (i, kQueries) top_[t][i] = minus_infinity();
    }
    fetch(k, v, split() * kKeys);
    const int iterations = may_iterate_ ? (count_ - 1) / (kKeySplits * kKeys) + 1 : 1;
    RP_ROLLED(iteration, iterations) {
      const int first = (iteration * kKeySplits + split()) * kKeys;
      PipelineStage& stage = shared_.splits[split()].stages[iteration % kStages];
      const auto advance = [&]() RP_INLINE {
        if (kStages == 1 && iteration > 0) sync_split();
        fill(stage);
        sync_split();
        if (iteration + 1 < iterations) fetch(k, v, first + kKeySplits * kKeys);
      };
      if constexpr (!kIsAlone) advance();
      if constexpr (kSkipsMaskedKeys) {
        if (adds_nothing(stage, logits, first)) continue;
      }
      Logits x;
      score(x, stage, logits, first);
      if constexpr (kIsAlone) advance();
      weigh(x, stage, iterations > 1);
    }
    sync_split();
    publish();
    __syncthreads();
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    if constexpr (kKeySplits == 1) {
      read(lanes, &shared_.splits[0].results[row][column]);
    } else {
      Pack<float, 2> parts[kKeySplits];
      RP_EACH (i, kKeySplits) parts[i] = shared_.splits[i].partial.top_and_total[row];
      RP_LANES(float, tops, kKeySplits, parts[l][0]);
      const float shift = shift_for(highest<kKeySplits>(tops));
      float total = 0;
      RP_EACH (i, kKeySplits) {
        float partial[N];
        read(partial, &shared_.splits[i].partial.acc[row][column]);
        const float weight = weight_of(tops[i] - shift);
        total = fma(weight, parts[i][1], total);
        RP_EACH (l, N) lanes[l] = i == 0 ? weight * partial[l] : fma(weight, partial[l], lanes[l]);
      }
      RP_EACH (l, N) lanes[l] = normalised(lanes[l], total);
    }
  }

 private:
  static RP_DEVICE int lane() { return threadIdx.x % kWave; }
  static RP_DEVICE int wave() { return wave_index() % kWaves; }
  static RP_DEVICE int split() { return kKeySplits == 1 ? 0 : wave_index() / kWaves; }
  static RP_DEVICE int first_row(int tile) { return 16 * (wave() * kQueryTiles + tile); }
  static RP_DEVICE int chunk(int step, int piece) { return step * kStepChunks + Mma::chunk(lane(), piece); }
  static RP_DEVICE float minus_infinity() { return bit_cast<float>(0xff800000u); }
  // If every key so far is masked, subtracting the top would give NaN. Subtracting 0 gives weights of zero.
  static RP_DEVICE float shift_for(float top) { return top == minus_infinity() ? 0 : top; }

  static RP_DEVICE float normalised(float sum, float total) {
    return kZeroEmptyRows && !(total > 0) ? 0 : sum * inverse(total);
  }

  static RP_DEVICE void sync_split() {
    if constexpr (kIsAlone) {
      sync_lanes();
    } else {
      __syncthreads();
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

  template <int N, class Stored>
  static RP_DEVICE void read(float (&lanes)[N], const Stored* from) {
    if constexpr (N == 1) {
      lanes[0] = widen(*from);
    } else {
      const auto packed = load<N>(from);
      RP_EACH (l, N) lanes[l] = packed[l];
    }
  }

  template <class K, class V>
  RP_DEVICE void fetch(const K& k, const V& v, int first) {
    if constexpr (kIsAlone) {
      RP_EACH (n, 2 * kGroups) {
        RP_EACH (p, kPieces) {
          const int key = first + n / 2 * kKeyGroup + Tiles::key_at(n % 2 * 16 + Mma::b_row(lane(), p));
          RP_EACH (s, kSteps) own_keys_[n][s][p] = k(key, chunk(s, p));
        }
      }
    } else {
      keys_.fetch(k, first);
    }
    values_.fetch(v, first);
  }

  RP_DEVICE void fill(PipelineStage& stage) {
    // Finds infinities and NaNs: adding 1 to an exponent of all ones carries into the sign bit.
    const unsigned exponents = narrow<T>(minus_infinity()).bits % 0x8000u * 0x10001u;
    unsigned carries = 0;
    const auto check = [&](const Vector& vector) RP_INLINE {
      RP_EACH (w, 4) carries |= (vector.words[w] & exponents) + (0x80008000u - exponents);
    };
    if constexpr (!kIsAlone) {
      keys_.each([&](const Vector& vector, unsigned place, unsigned part) RP_INLINE {
        store(&stage.keys[part / kStepChunks][place][part % kStepChunks * kVector], vector);
        check(vector);
      });
    }
    values_.each([&](const Vector& vector, unsigned place, int part) RP_INLINE {
      stage.values[place / kKeyGroup].put(place % kKeyGroup, part, vector);
      check(vector);
    });
    if constexpr (kSkipsMaskedKeys) {
      const bool is_finite = in_all_lanes((carries & 0x80008000u) == 0);
      if (lane() == 0) stage.is_finite[wave()] = is_finite;
    }
  }

  template <class Map>
  static RP_DEVICE void apply(const Map& logits, int first, int tile, int query, int group, int vector,
                              float (&x)[kVector]) {
    logits(first_row(tile) + Tiles::query(lane(), query),
           (first + group * kKeyGroup) / kVector + Tiles::vector(lane(), vector), x);
  }

  /// Whether the mask hides all of an iteration's keys from this wave. A hidden key or value that is not finite may
  /// still give NaN.
  template <class Map>
  static RP_DEVICE bool adds_nothing(const PipelineStage& stage, const Map& logits, int first) {
    const auto hides = [&](int tile, int query, int group, int vector, int lanes) RP_INLINE {
      float x[kVector] = {};
      apply(logits, first, tile, query, group, vector, x);
      bool all = true;
      RP_EACH (l, kVector) all &= l >= lanes || x[l] == minus_infinity();
      return all;
    };
    // Testing a few keys first rules out most iterations quickly.
    if (!in_all_lanes(hides(kQueryTiles - 1, kQueries - 1, 0, 0, 1))) return false;
    bool all = stage.is_finite[lane() % kWaves];
    RP_EACH (t, kQueryTiles)
      RP_EACH (i, kQueries)
        RP_EACH (g, kGroups)
          RP_EACH (r, kVectors) all &= hides(t, i, g, r, kVector);
    return in_all_lanes(all);
  }

  template <class Map>
  RP_DEVICE void score(Logits& x, const PipelineStage& stage, const Map& logits, int first) const {
    RP_EACH (g, kGroups) {
      Accumulators scores[kQueryTiles][2] = {};
      RP_EACH (s, kSteps) {
        RP_EACH (n, 2) {
          Operand keys;
          RP_EACH (p, kPieces) {
            if constexpr (kIsAlone) {
              keys[p] = own_keys_[2 * g + n][s][p];
            } else {
              keys[p] = load<kVector>(&stage.keys[s][16 * (2 * g + n) + Mma::b_row(lane(), p)][chunk(0, p) * kVector]);
            }
          }
          RP_EACH (t, kQueryTiles) Tiles::multiply(scores[t][n], queries_[t][s], keys);
        }
      }
      RP_EACH (t, kQueryTiles) {
        RP_EACH (i, kQueries) {
          RP_EACH (r, kVectors) {
            RP_EACH (l, kVector) x[t][i][g][r][l] = Tiles::score(scores[t], i, r, l);
            apply(logits, first, t, i, g, r, x[t][i][g][r]);
          }
        }
      }
    }
    if (count_ % (kKeySplits * kKeys) == 0 || first + kKeys <= count_) return;
    RP_EACH (g, kGroups) {
      RP_EACH (r, kVectors) {
        const int left = count_ - first - g * kKeyGroup - Tiles::vector(lane(), r) * kVector;
        RP_EACH (t, kQueryTiles)
          RP_EACH (i, kQueries)
            RP_EACH (l, kVector) x[t][i][g][r][l] = l < left ? x[t][i][g][r][l] : minus_infinity();
      }
    }
  }

  /// Moves each query's top to its highest logit so far. `shifts` is still to be added to the weights' exponents.
  RP_DEVICE void raise_tops(Logits& x, const PerQuery& highs, PerQuery& shifts, bool iterates) {
    RP_EACH (t, kQueryTiles) {
      float rescale[kQueries];
      RP_EACH (i, kQueries) {
        const float top =
            Tiles::across_keys(::fmaxf(top_[t][i], highs[t][i]), [](float a, float b) { return ::fmaxf(a, b); });
        rescale[i] = iterates ? weight_of(top_[t][i] - shift_for(top)) : 0;
        top_[t][i] = top;
        total_[t][i] *= rescale[i];
        shifts[t][i] = kWeightExponent<T>;
        RP_EACH (g, kGroups)
          RP_EACH (r, kVectors)
            RP_EACH (l, kVector) x[t][i][g][r][l] -= shift_for(top);
      }
      RP_EACH (c, kColumns / 16)
        RP_EACH (i, Mma::kAccumulators) acc_[t][c][i] *= rescale[Tiles::query_of_acc(i)];
    }
  }

  RP_DEVICE void weigh(Logits& x, const PipelineStage& stage, bool iterates) {
    // Most iterations skip the rescaling: a logit may exceed its top by up to kSlack. The top must also be below
    // kSmall, so that scaling it before the subtraction loses no accuracy.
    constexpr float kSlack = 4, kSmall = 512;
    static_assert(kSlack * kLog2E + kWeightExponent<T> < 15.9f, "the largest weight must fit a float16");
    PerQuery highs;
    PerQuery shifts;
    bool keeps_tops = true;
    RP_EACH (t, kQueryTiles) {
      RP_EACH (i, kQueries) {
        RP_LANES(float, vectors, kGroups* kVectors, highest<kVector>(x[t][i][l / kVectors][l % kVectors]));
        highs[t][i] = highest<kGroups * kVectors>(vectors);
        shifts[t][i] = fma(top_[t][i], -kLog2E, kWeightExponent<T>);
        keeps_tops &= highs[t][i] <= top_[t][i] + kSlack && abs(top_[t][i]) < kSmall;
      }
    }
    if (!iterates || !in_all_lanes(keeps_tops)) raise_tops(x, highs, shifts, iterates);
    RP_EACH (g, kGroups) {
      Operand weights[kQueryTiles];
      RP_EACH (t, kQueryTiles) {
        Vector vectors[kQueries][kVectors];
        RP_EACH (i, kQueries) {
          RP_EACH (r, kVectors) {
            RP_LANES(float, powers, kVector, power_of_two(fma(x[t][i][g][r][l], kLog2E, shifts[t][i])));
            total_[t][i] += fold<kVector>(powers, [](float a, float b) { return a + b; });
            vectors[i][r] = pack<T>(powers);
          }
        }
        Tiles::as_operand(weights[t], vectors);
      }
      RP_EACH (c, kColumns / 16) {
        Operand values;
        stage.values[g].get(values, c);
        RP_EACH (t, kQueryTiles) Tiles::multiply(acc_[t][c], weights[t], values);
      }
    }
  }

  template <class Stored>
  static RP_DEVICE void write(Stored* to, float first, float second) {
    if constexpr (Tiles::kPairsColumns) {
      const float pair[2] = {first, second};
      store(to, pack<Stored>(pair));
    } else {
      to[0] = narrow<Stored>(first);
      to[2] = narrow<Stored>(second);
    }
  }

  RP_DEVICE void publish() {
    Split& mine = shared_.splits[split()];
    RP_EACH (t, kQueryTiles) {
      RP_LANES(float, totals, kQueries, Tiles::across_keys(total_[t][l], [](float a, float b) { return a + b; }));
      RP_LANES(int, rows, kQueries, first_row(t) + Tiles::query(lane(), l));
      RP_EACH (c, kColumns / 16) {
        RP_EACH (pair, Mma::kAccumulators / 2) {
          const int i = Tiles::query_of_acc(2 * pair);
          const int column = 16 * c + Tiles::column_of_acc(lane(), 2 * pair);
          const float first = acc_[t][c][2 * pair];
          const float second = acc_[t][c][2 * pair + 1];
          if constexpr (kKeySplits == 1) {
            write(&mine.results[rows[i]][column], normalised(first, totals[i]), normalised(second, totals[i]));
          } else {
            write(&mine.partial.acc[rows[i]][column], first, second);
          }
        }
      }
      if constexpr (kKeySplits > 1) {
        RP_EACH (i, kQueries)
          if (Tiles::vector(lane(), 0) == 0) mine.partial.top_and_total[rows[i]] = {{top_[t][i], totals[i]}};
      }
    }
  }

  Shared& shared_;
  int count_;
  bool may_iterate_;
  Operand queries_[kQueryTiles][kSteps];
  Operand own_keys_[kIsAlone ? 2 * kGroups : 1][kIsAlone ? kSteps : 1];
  Prefetched<kSteps * kStepChunks> keys_;
  Prefetched<kColumns / kVector> values_;
  Accumulators acc_[kQueryTiles][kColumns / 16] = {};
  PerQuery top_;
  PerQuery total_ = {};  ///< Of this lane's keys.
};

}  // namespace rp
