#pragma once

#include "kernels/attention/exact_rows.hpp"

namespace rp {

/// Flash attention on one wave's matrix instructions. OnlineSoftmax says how a block divides the work.
///
/// `q`, `k` and `v` are `Vector(position, chunk)`: 8 elements of one query, key or value. A query is kSteps MMA steps
/// long. kSkipsMaskedKeys requires that a score of zero gives a logit of minus infinity only where every finite score
/// would. The kBlocks blocks of a cluster split the keys, and the first has the result.
template <class Config>
class FlashAttention {
  using Mma = typename Config::Mma;
  using T = typename Mma::Element;
  using Tiles = AttentionTiles<Mma>;
  using Softmax = OnlineSoftmax<Config>;
  using Vector = typename Tiles::Vector;
  using Operand = typename Tiles::Operand;
  using Logits = typename Softmax::Logits;
  static constexpr int kKeySplits = Config::kKeySplits, kWaves = Config::kWaves, kQueryTiles = Config::kQueryTiles;
  static constexpr int kKeys = Config::kKeys, kGroups = kKeys / kKeyGroup, kStages = Config::kStages;
  static constexpr int kSteps = Config::kSteps, kColumns = Config::kColumns, kRows = Softmax::kRows;
  static constexpr int kBlocks = Config::kBlocks;
  static constexpr bool kSkipsMaskedKeys = Config::kSkipsMaskedKeys != 0;
  static constexpr int kQueries = Tiles::kQueries, kVectors = Tiles::kVectors, kPieces = Mma::kPiecesA;
  static constexpr int kSplitThreads = kWaves * kWave, kStepChunks = Mma::kStep / kVector;
  // A wave that is alone loads its keys straight into its operands.
  static constexpr bool kIsAlone = kWaves == 1;
  static_assert(!kSkipsMaskedKeys || (!kIsAlone && sizeof(T) == 2));

  static_assert(Mma::kStep == kKeyGroup);
  static constexpr FlashLayout kLayout{
      sizeof(T), Tiles::kHasLdmatrix, kKeySplits, kWaves, kRows, kColumns, kGroups, kSteps, kStages};

  struct PipelineStage {
    alignas(16) T keys[kLayout.key_steps()][kLayout.key_rows()][kLayout.key_stride()];
    SharedValues<Mma, kLayout.value_rows(), kLayout.value_stride()> values[kGroups];
    bool is_finite[FlashLayout::kFlags];
  };
  union Split {
    PipelineStage stages[kStages];
    typename Softmax::Results results;
  };

  /// A thread's vectors of an iteration's keys or values, on their way to shared memory. With kIsInOrder, place p of a
  /// group holds key p.
  template <int kChunks, bool kIsInOrder = false>
  struct Prefetched {
    static constexpr int kAll = kKeys * kChunks, kMine = (kAll + kSplitThreads - 1) / kSplitThreads;
    Vector vectors[kMine];

    template <class Visitor>
    RP_DEVICE void each(const Visitor& visit) {
      RP_EACH (i, kMine) {
        const unsigned member = threadIdx.x % kSplitThreads;
        const unsigned item = i * kSplitThreads + member;
        if constexpr (kIsInOrder && sizeof(T) == 4 && kChunks % 4 == 0) {
          // A wave takes 128 bytes of each of eight keys, which SharedValues puts into different banks.
          if (kAll % kSplitThreads == 0 || item < kAll)
            visit(vectors[i], item / 4 % kKeys, item / 4 / kKeys * 4 + item % 4);
        } else if constexpr (kAll % kSplitThreads == 0 && kSplitThreads % kChunks == 0) {
          // Here a thread's vectors are a constant distance apart, which simplifies their addresses.
          visit(vectors[i], i * (kSplitThreads / kChunks) + member / kChunks, member % kChunks);
        } else {
          if (kAll % kSplitThreads == 0 || item < kAll) visit(vectors[i], item / kChunks, item % kChunks);
        }
      }
    }
    template <class Loader>
    RP_DEVICE void fetch(const Loader& loader, int first) {
      each([&](Vector& vector, unsigned place, int chunk) RP_INLINE {
        vector = loader(first + (kIsInOrder ? place : place / kKeyGroup * kKeyGroup + Tiles::key_at(place % kKeyGroup)),
                        chunk);
      });
    }
  };

 public:
  struct Shared {
    Split splits[kKeySplits];
  };
  static_assert(sizeof(Shared) == kLayout.bytes());

  RP_DEVICE FlashAttention(Shared& shared, KeyBand<Config> band) : shared_{shared}, band_{band} {}

  template <class Q, class K, class V, class Bias, class Map>
  RP_DEVICE void attend(const Q& q, const K& k, const V& v, const Bias& bias, const Map& logits) {
    RP_EACH (t, kQueryTiles)
      RP_EACH (s, kSteps)
        RP_EACH (p, kPieces) queries_[t][s][p] = q(Softmax::first_row(t) + Mma::a_row(lane(), p), chunk(s, p));
    do {
      take_keys(k, v, bias, logits);
      sync_split();
    } while (!softmax_.finish(shared_.splits, band_));
    if constexpr (kBlocks > 1) {
      if (band_.is_worth_sharing(all_iterations())) Softmax::template merge_cluster<kBlocks>(shared_.splits);
    }
    mend_rows(shared_.splits, band_, q, k, v, bias, logits);
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    Softmax::result(shared_.splits, lanes, row, column);
  }

 private:
  static RP_DEVICE int lane() { return Softmax::lane(); }
  static RP_DEVICE int chunk(int step, int piece) { return step * kStepChunks + Mma::chunk(lane(), piece); }

  RP_DEVICE auto all_iterations() const { return band_.template iterations<kRows, kKeySplits * kKeys>(); }

  static RP_DEVICE void sync_split() {
    if constexpr (kIsAlone) {
      sync_lanes();
    } else {
      __syncthreads();
    }
  }

  template <class K, class V, class Bias, class Map>
  RP_DEVICE void take_keys(const K& k, const V& v, const Bias& bias, const Map& logits) {
    const auto iterations = band_.template share_of<kBlocks>(all_iterations());
    typename Softmax::template PerVector<decltype(bias(0, 0))> biases;
    softmax_.reset();
    fetch(k, v, Softmax::first_key(iterations.first));
    Softmax::load_biases(biases, bias, Softmax::first_key(iterations.first));
    RP_ROLLED(iteration, iterations.count) {
      const int first = Softmax::first_key(iterations.first + iteration);
      const bool has_next = iteration + 1 < iterations.count;
      PipelineStage& stage = shared_.splits[Softmax::split()].stages[iteration % kStages];
      const auto advance = [&]() RP_INLINE {
        if (kStages == 1 && iteration > 0) sync_split();
        fill(stage);
        sync_split();
        if (has_next) fetch(k, v, first + kKeySplits * kKeys);
      };
      const auto advance_biases = [&]() RP_INLINE {
        if (has_next) Softmax::load_biases(biases, bias, first + kKeySplits * kKeys);
      };
      if constexpr (!kIsAlone) {
        advance();
        if (band_.misses(Softmax::first_row(0), Softmax::kWaveRows, first, kKeys) ||
            adds_nothing(stage, logits, biases, first)) {
          advance_biases();
          continue;
        }
      }
      Logits x;
      score(x, stage);
      Softmax::to_logits(x, logits, biases, band_, first);
      Softmax::hide_missing_keys(x, band_.keys(), first);
      advance_biases();
      if constexpr (kIsAlone) advance();
      softmax_.find_tops(x, iterations.count > 1, [&](const auto& factors) RP_INLINE { softmax_.rescale(factors); });
      weigh(x, stage);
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
    unsigned carries = 0;
    const auto check = [&]([[maybe_unused]] const auto& vector) RP_INLINE {
      if constexpr (kSkipsMaskedKeys) {
        // Finds infinities and NaNs: adding 1 to an exponent of all ones carries into the sign bit.
        const unsigned exponents = narrow<T>(minus_infinity()).bits % 0x8000u * 0x10001u;
        RP_EACH (w, 4) carries |= (vector.words[w] & exponents) + (0x80008000u - exponents);
      }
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
      if (lane() == 0) stage.is_finite[Softmax::wave()] = is_finite;
    }
  }

  /// Whether a mask that depends on data hides all of an iteration's keys from this wave. A hidden key or value that is
  /// not finite may still give NaN.
  template <class Map, class Biases>
  RP_DEVICE bool adds_nothing(const PipelineStage& stage, const Map& logits, const Biases& biases, int first) const {
    if constexpr (kSkipsMaskedKeys) {
      const auto hides = [&](int t, int i, int g, int r, int lanes) RP_INLINE {
        float x[kVector] = {};
        const int row = Softmax::row_of(t, i);
        const int chunk = Softmax::chunk_of(first, g, r);
        RP_LANES(float, sides, kVector, band_.side(row, chunk * kVector, l));
        logits(row, chunk, x, sides, biases[t][i][g][r]);
        bool all = true;
        RP_EACH (l, kVector) all &= l >= lanes || x[l] == minus_infinity();
        return all;
      };
      // Testing a few keys first rules out most iterations quickly.
      if (!in_all_lanes(hides(kQueryTiles - 1, kQueries - 1, 0, 0, 1))) return false;
      bool all = stage.is_finite[lane() % kWaves];
      Softmax::each_vector([&](int t, int i, int g, int r) RP_INLINE { all &= hides(t, i, g, r, kVector); });
      return in_all_lanes(all);
    }
    return false;
  }

  RP_DEVICE void score(Logits& x, const PipelineStage& stage) const {
    RP_EACH (g, kGroups) {
      typename Tiles::Accumulators scores[kQueryTiles][2] = {};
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
      RP_EACH (t, kQueryTiles)
        RP_EACH (i, kQueries)
          RP_EACH (r, kVectors)
            RP_EACH (l, kVector) x[t][i][g][r][l] = Softmax::unscaled(Tiles::score(scores[t], i, r, l));
    }
  }

  RP_DEVICE void weigh(Logits& x, const PipelineStage& stage) {
    RP_EACH (g, kGroups) {
      softmax_.exponentiate(x, g);
      Operand weights[kQueryTiles];
      RP_EACH (t, kQueryTiles) Softmax::as_operand(weights[t], x, t, g);
      RP_EACH (c, kColumns / 16) {
        Operand values;
        stage.values[g].get(values, c);
        RP_EACH (t, kQueryTiles) Tiles::multiply(softmax_.acc[t][c], weights[t], values);
      }
    }
  }

  Shared& shared_;
  KeyBand<Config> band_;
  Softmax softmax_;
  Operand queries_[kQueryTiles][kSteps];
  Operand own_keys_[kIsAlone ? 2 * kGroups : 1][kIsAlone ? kSteps : 1];
  Prefetched<kSteps * kStepChunks> keys_;
  Prefetched<kColumns / kVector, !Tiles::kHasLdmatrix> values_;
};

}  // namespace rp
