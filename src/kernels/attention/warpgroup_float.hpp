#pragma once

#include "kernels/attention/exact_rows.hpp"
#include "kernels/mma/wgmma.hpp"

#if defined(RP_HAS_WGMMA)
namespace rp {

/// Flash attention on sm_90's wgmma, for float32 operands as TF32 or split. It has the interface of FlashAttention.
///
/// Operands pass through registers, where they are rounded or split, and values transposed. Keys and values each have
/// one tile in shared memory, which is filled while the other is being multiplied.
template <class Config>
class FloatWgmmaAttention {
  using Tiles = AttentionTiles<typename Config::Mma>;
  using Softmax = OnlineSoftmax<Config>;
  using Logits = typename Softmax::Logits;
  using Vector = Pack<float, kVector>;
  using Row = Pack<unsigned, 4>[8];
  static constexpr bool kSplitsOperands = kIsSplit<typename Config::Mma>;
  static constexpr int kParts = kSplitsOperands ? 2 : 1;  // high and low
  static constexpr int kKeySplits = Config::kKeySplits, kKeys = Config::kKeys, kGroups = kKeys / kKeyGroup;
  static constexpr int kSteps = Config::kSteps, kColumns = Config::kColumns;
  static constexpr int kRows = Softmax::kRows, kSplitThreads = Config::kWaves * kWave;
  static constexpr int kKeyChunks = kSteps * kKeyGroup / kVector, kValueChunks = kColumns / kVector;
  static constexpr WgmmaAttentionLayout kLayout{4, kParts, kKeySplits, kRows, kColumns, kKeys, kSteps, 1};
  static_assert(Config::kQueryTiles == 1 && kSplitThreads % kWarpgroup == 0);

  union alignas(WgmmaAttentionLayout::kAlignment) Split {
    struct {
      Row keys[kParts][kSteps][kKeys];
      Row values[kParts][kGroups][kColumns];
    } tiles;
    typename Softmax::Results results;
  };

 public:
  struct Shared {
    Row queries[kParts][kSteps][kRows];
    Split splits[kKeySplits];
  };
  static_assert(sizeof(Shared) == kLayout.bytes());

  RP_DEVICE FloatWgmmaAttention(Shared& shared, KeyBand<Config> band) : shared_{shared}, band_{band} {}

  template <class Q, class K, class V, class Bias, class Map>
  RP_DEVICE void attend(const Q& q, const K& k, const V& v, const Bias& bias, const Map& logits) {
    do take_keys(q, k, v, bias, logits);
    while (!softmax_.template finish<true>(shared_.splits, band_));
    mend_rows(shared_.splits, band_, q, k, v, bias, logits);
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    Softmax::result(shared_.splits, lanes, row, column);
  }

 private:
  /// A thread's share of a tile, on its way to shared memory. An item is one chunk of four rows that are 8 apart.
  template <int kTileRows, int kChunks, int kThreads>
  struct Held {
    static constexpr int kAll = kTileRows / 4 * kChunks, kMine = (kAll + kThreads - 1) / kThreads;
    Vector items[kMine][4];

    template <class Visitor>
    RP_DEVICE void each(const Visitor& visit) {
      RP_EACH (i, kMine) {
        const unsigned item = i * kThreads + threadIdx.x % kThreads;
        // Eight lanes take 128 bytes of each of two rows. That is two cache lines, and all banks of shared memory.
        const unsigned panel = item / 32;
        if (kAll % kThreads == 0 || item < kAll)
          visit(items[i], panel / (kChunks / 4), item / 4 % 8, panel % (kChunks / 4) * 4 + item % 4);
      }
    }
    template <class Loader>
    RP_DEVICE void fetch(const Loader& loader) {
      each([&](Vector(&item)[4], unsigned group, unsigned row, int chunk) RP_INLINE {
        RP_EACH (i, 4) item[i] = loader(group * kKeyGroup, 8 * i + row, chunk);
      });
    }
    RP_DEVICE void store(Row (&tile)[kParts][kChunks / 4][kTileRows]) {
      each([&](Vector(&item)[4], unsigned group, unsigned row, unsigned chunk) RP_INLINE {
        RP_EACH (i, 4) {
          RP_EACH (half, 2) {
            RP_LANES(float, four, 4, item[i][4 * half + l]);
            put(tile, chunk / 4, group * kKeyGroup + 8 * i + row, (chunk % 4 * 2 + half) ^ row, four);
          }
        }
      });
    }
    /// An item's four keys are those whose weights one register holds in four neighbouring lanes. Columns take the
    /// order of AttentionTiles::key_at(), which avoids bank conflicts.
    RP_DEVICE void store_transposed(Row (&tile)[kParts][kTileRows / kKeyGroup][kChunks * kVector]) {
      each([&](Vector(&item)[4], unsigned group, unsigned row, unsigned chunk) RP_INLINE {
        RP_EACH (column, kVector) {
          RP_LANES(float, four, 4, item[l][column]);
          const unsigned place = column / 2 * 8 + chunk % 4 * 2 + column % 2;
          put(tile, group, chunk / 4 * kKeyGroup + place, row ^ place % 8, four);
        }
      });
    }
  };

  static RP_DEVICE unsigned part_of(float x, int part) {
    if constexpr (kSplitsOperands) return part == 0 ? split_float(x).high : split_float(x).low;
    return round_to_tf32(x);
  }

  template <class Tile>
  static RP_DEVICE void put(Tile& tile, unsigned panel, unsigned row, unsigned place, const float (&four)[4]) {
    RP_EACH (part, kParts) {
      RP_LANES(unsigned, words, 4, part_of(four[l], part));
      tile[part][panel][row][place] = pack<unsigned>(words);
    }
  }

  /// Calls `multiply(left part, right part, step, is the first)` for kCount steps of 8, with the small terms first.
  template <int kCount, class Multiply>
  static RP_DEVICE void each_product(const Multiply& multiply) {
    if constexpr (kSplitsOperands) {
      RP_EACH (s, kCount) {
        multiply(1, 0, s, s == 0);
        multiply(0, 1, s, false);
      }
    }
    RP_EACH (s, kCount) multiply(0, 0, s, !kSplitsOperands && s == 0);
  }

  // The matrix unit rounds toward zero, so with split operands it adds only one panel of a score's terms at a time.
  static constexpr int kScoreSums = kSplitsOperands ? kSteps : 1;
  using Scores = float[kScoreSums][kKeys / 2];

  /// The compiler would otherwise keep every step's descriptor in registers throughout the loop.
  static RP_DEVICE SharedMatrix matrix_at(const void* start) {
    SharedMatrix matrix = shared_matrix<128>(start);
#if defined(__CUDA_ARCH__)
    matrix.low = __shfl_sync(~0u, matrix.low, 0);
#endif
    return matrix;
  }

  RP_DEVICE auto& tiles() const { return shared_.splits[Softmax::split()].tiles; }

  template <class Q, class K, class V, class Bias, class Map>
  RP_DEVICE void take_keys(const Q& q, const K& k, const V& v, const Bias& bias, const Map& logits) {
    const auto iterations = band_.template iterations<kRows, kKeySplits * kKeys>();
    Held<kRows, kKeyChunks, kKeySplits * kSplitThreads> queries;
    Held<kKeys, kKeyChunks, kSplitThreads> keys;
    Held<kKeys, kValueChunks, kSplitThreads> values;
    const auto fetch_keys = [&](int first) RP_INLINE {
      keys.fetch([&](int group, unsigned place, int chunk)
                     RP_INLINE { return k(first + group + Tiles::key_at(place), chunk); });
    };
    const auto fetch_values = [&](int first) RP_INLINE {
      values.fetch([&](int group, int key, int chunk) RP_INLINE { return v(first + group + key, chunk); });
    };
    typename Softmax::template PerVector<decltype(bias(0, 0))> biases;

    queries.fetch([&](int group, int row, int chunk) RP_INLINE { return q(group + row, chunk); });
    fetch_keys(Softmax::first_key(iterations.first));
    fetch_values(Softmax::first_key(iterations.first));
    queries.store(shared_.queries);
    keys.store(tiles().keys);
    softmax_.reset();
    publish_to_wgmma();
    __syncthreads();
    // The loop always executes once. If it could be skipped, ptxas would serialise the wgmma instructions.
    int iteration = 0;
#pragma unroll 1
    do {
      const int first = Softmax::first_key(iterations.first + iteration);
      // The last iteration loads its own tiles again, which spares the registers a branch.
      const int next = iteration + 1 < iterations.count ? first + kKeySplits * kKeys : first;
      Softmax::load_biases(biases, bias, first);
      Scores scores = {};
      start_scores(scores);
      values.store_transposed(tiles().values);
      publish_to_wgmma();
      fetch_keys(next);
      Logits x;
      await_scores(x, scores);
      Softmax::to_logits(x, logits, biases, band_, first);
      Softmax::hide_missing_keys(x, band_.keys(), first);
      softmax_.find_tops(x, iterations.count > 1, [&](const auto& factors) RP_INLINE { softmax_.rescale(factors); });
      RP_EACH (g, kGroups) softmax_.exponentiate(x, g);
      Softmax::sync_split();
      add_values(x, [&]() RP_INLINE {
        keys.store(tiles().keys);
        publish_to_wgmma();
        fetch_values(next);
      });
      Softmax::sync_split();
    } while (++iteration < iterations.count);
  }

  RP_DEVICE void start_scores(Scores& scores) const {
    const SharedMatrix queries = matrix_at(shared_.queries[0][0] + Softmax::wave() / 4 * 64);
    const SharedMatrix keys = matrix_at(tiles().keys);
    begin_wgmmas();
    RP_EACH (sum, kScoreSums) {
      each_product<4 * kSteps / kScoreSums>([&](int left, int right, int s, bool is_first) RP_INLINE {
        const int panel = sum + s / 4;
        wgmma<float>(scores[sum], queries + ((left * kSteps + panel) * kRows * 128 + s % 4 * 32),
                     keys + ((right * kSteps + panel) * kKeys * 128 + s % 4 * 32), !is_first);
      });
    }
    commit_wgmmas();
  }

  static RP_DEVICE void await_scores(Logits& x, Scores& scores) {
    await_wgmmas_but<0>();
    RP_EACH (sum, kScoreSums) pin(scores[sum]);
    RP_EACH (i, kKeys / 2) {
      float score = scores[0][i];
      RP_EACH (sum, kScoreSums - 1) score += scores[sum + 1][i];
      Softmax::at_accumulator(x, i) = Softmax::unscaled(score);
    }
  }

  /// Runs `meanwhile` during the MMAs.
  template <class Work>
  RP_DEVICE void add_values(const Logits& x, const Work& meanwhile) {
    auto& acc = reinterpret_cast<float(&)[kColumns / 2]>(softmax_.acc);
    const SharedMatrix values = matrix_at(tiles().values);
    unsigned weights[kParts][4 * kGroups][4];
    RP_EACH (part, kParts) {
      RP_EACH (s, 4 * kGroups) {
        RP_EACH (i, 4) weights[part][s][i] = part_of(x[0][i % 2][s / 4][0][s % 4 * 2 + i / 2], part);
        pin(weights[part][s]);
      }
    }
    float fresh[kColumns / 2] = {};
    float(&sums)[kColumns / 2] = kSplitsOperands ? fresh : acc;
    if constexpr (!kSplitsOperands) pin(acc);
    begin_wgmmas();
    each_product<4 * kGroups>([&](int left, int right, int s, bool is_first) RP_INLINE {
      wgmma<float, false>(sums, weights[left][s], values + ((right * kGroups + s / 4) * kColumns * 128 + s % 4 * 32),
                          !kSplitsOperands || !is_first);
    });
    commit_wgmmas();
    meanwhile();
    await_wgmmas_but<0>();
    pin(sums);
    if constexpr (kSplitsOperands) {
      RP_EACH (i, kColumns / 2) acc[i] += fresh[i];
    }
  }

  Shared& shared_;
  KeyBand<Config> band_;
  Softmax softmax_;
};

}  // namespace rp
#endif
