#pragma once

#include "kernels/attention/softmax.hpp"
#include "kernels/mma/wgmma.hpp"

#if defined(RP_HAS_WGMMA)
namespace rp {

/// Flash attention on sm_90's wgmma, for 16-bit operands. It has the interface of FlashAttention, except that a loader
/// may give a DeferredLoad. Each warpgroup has 64 queries, and the weights go into the second GEMM from its registers.
///
/// Step j multiplies the queries by keys j, and the weights of step j - 1 by their values. The second GEMM runs while
/// the warpgroup computes the new weights. Steps take the keys from the last to the first, so that only step 0 can have
/// missing keys.
template <class Config>
class WgmmaAttention {
  using T = typename Config::Mma::Element;
  using Tiles = AttentionTiles<typename Config::Mma>;
  using Softmax = OnlineSoftmax<Config>;
  using Logits = typename Softmax::Logits;
  using Row = SharedRow<T>;
  static constexpr int kKeySplits = Config::kKeySplits, kKeys = Config::kKeys, kGroups = kKeys / kKeyGroup;
  static constexpr int kStages = Config::kStages, kSteps = Config::kSteps, kColumns = Config::kColumns;
  static constexpr int kRows = Softmax::kRows, kSplitThreads = Config::kWaves * kWave;
  static constexpr int kKeyChunks = kSteps * kKeyGroup / kVector;
  static constexpr WgmmaAttentionLayout kLayout{2, 1, kKeySplits, kRows, kColumns, kKeys, kSteps, kStages};
  static_assert(Config::kQueryTiles == 1 && kSplitThreads % kWarpgroup == 0 && kStages >= 2);

  union alignas(WgmmaAttentionLayout::kAlignment) Split {
    struct {
      Row keys[kLayout.key_panels()][kKeys];
      Row values[kLayout.value_panels()][kKeys];
    } stages[kStages];
    typename Softmax::Results results;
  };

 public:
  struct Shared {
    Row queries[kLayout.key_panels()][kRows];
    Split splits[kKeySplits];
  };
  static_assert(sizeof(Shared) == kLayout.bytes());

  RP_DEVICE WgmmaAttention(Shared& shared, KeyBand<Config> band) : shared_{shared}, band_{band} {}

  template <class Q, class K, class V, class Bias, class Map>
  RP_DEVICE void attend(const Q& q, const K& k, const V& v, const Bias& bias, const Map& logits) {
    do {
      take_keys(q, k, v, bias, logits);
      Softmax::sync_split();
    } while (!softmax_.finish(shared_.splits, band_));
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    Softmax::result(shared_.splits, lanes, row, column);
  }

 private:
  using Scores = float[kKeys / 2];

  RP_DEVICE Split& mine() const { return shared_.splits[Softmax::split()]; }
  RP_DEVICE auto& accumulators() { return reinterpret_cast<float(&)[kColumns / 2]>(softmax_.acc); }
  static RP_DEVICE int next(int stage) { return stage + 1 == kStages ? 0 : stage + 1; }
  static RP_DEVICE int previous(int stage) { return stage == 0 ? kStages - 1 : stage - 1; }
  static RP_DEVICE int key_at(unsigned place) {
    return place / kKeyGroup * kKeyGroup + Tiles::key_at(place % kKeyGroup);
  }

  template <class Q, class K, class V, class Bias, class Map>
  RP_DEVICE void take_keys(const Q& q, const K& k, const V& v, const Bias& bias, const Map& logits) {
    const auto iterations = band_.template iterations<kRows, kKeySplits * kKeys>();
    const int steps = iterations.count;
    const auto first_key = [&](int step) RP_INLINE { return Softmax::first_key(iterations.first + steps - 1 - step); };
    // Starts the copies for one step.
    const auto fetch = [&](int step, int stage) RP_INLINE {
      if (step == 0 || step < steps) copy<kKeyChunks>(mine().stages[stage].keys, k, first_key(step));
      if (step > 0 && step <= steps)
        copy<kColumns / kVector>(mine().stages[previous(stage)].values, v, first_key(step - 1));
    };
    typename Softmax::template PerVector<decltype(bias(0, 0))> biases;
    const auto to_logits = [&](Logits& x, Scores& scores, int step) RP_INLINE {
      pin(scores);
      RP_EACH (i, kKeys / 2) Softmax::at_accumulator(x, i) = scores[i];
      Softmax::to_logits(x, logits, biases, band_, first_key(step));
      if (step + 1 < steps) Softmax::load_biases(biases, bias, first_key(step + 1));
    };

    fetch(0, 0);
    Softmax::load_biases(biases, bias, first_key(0));
    copy_queries(q);
    commit_copies();
    RP_EACH (step, kStages - 1) {
      fetch(step + 1, step + 1);
      commit_copies();
    }
    softmax_.reset();
    await_copies_but<kStages - 1>();
    publish_to_wgmma();
    __syncthreads();
    {
      Scores scores = {};
      start_scores(scores, 0);
      await_wgmmas_but<0>();
      Logits x;
      to_logits(x, scores, 0);
      Softmax::hide_missing_keys(x, band_.keys(), first_key(0));
      softmax_.find_tops(x, false, [](const auto& /*factors*/) {});
      RP_EACH (g, kGroups) softmax_.exponentiate(x, g);
      RP_EACH (g, kGroups) Softmax::as_operand(weights_[g], x, 0, g);
    }
    int stage = 1;
#pragma unroll 1
    for (int step = 1; step < steps; ++step, stage = next(stage)) {
      await_tiles();
      Scores scores = {};
      start_scores(scores, stage);
      start_sums(previous(stage));
      fetch(step + kStages - 1, previous(stage));
      commit_copies();
      await_wgmmas_but<1>();
      Logits x;
      to_logits(x, scores, step);
      weigh(x);
    }
    await_tiles();
    start_sums(previous(stage));
    await_sums();
  }

  RP_DEVICE void await_sums() {
    await_wgmmas_but<0>();
    pin(accumulators());
  }

  RP_DEVICE void await_tiles() const {
    await_copies_but<kStages - 2>();
    publish_to_wgmma();
    Softmax::sync_split();
  }

  /// The accumulators and the old weights are in use until the wait.
  RP_DEVICE void weigh(Logits& x) {
    typename Softmax::PerQuery factors = {{1, 1}};
    bool has_moved = false;
    softmax_.find_tops(x, true, [&](const auto& given) RP_INLINE {
      RP_EACH (i, 2) factors[0][i] = given[0][i];
      has_moved = true;
    });
    RP_EACH (g, kGroups) softmax_.exponentiate(x, g);
    pin(reinterpret_cast<Scores&>(x));
    // The branch also keeps ptxas from moving the wait in front of the exponentials.
    if (has_moved) {
      await_sums();
      softmax_.rescale(factors);
    }
    await_sums();
    RP_EACH (g, kGroups) Softmax::as_operand(weights_[g], x, 0, g);
  }

  RP_DEVICE void start_scores(Scores& scores, int stage) const {
    const SharedMatrix queries = shared_matrix<128>(shared_.queries[0] + Softmax::wave() / 4 * 64);
    const SharedMatrix keys = shared_matrix<128>(mine().stages[stage].keys);
    begin_wgmmas();
    RP_EACH (s, 2 * kSteps) {
      wgmma<T>(scores, queries + (s / 4 * kRows * 128 + s % 4 * 32), keys + (s / 4 * kKeys * 128 + s % 4 * 32), s > 0);
    }
    commit_wgmmas();
  }

  RP_DEVICE void start_sums(int stage) {
    const SharedMatrix values = shared_matrix<128>(mine().stages[stage].values, 8 * 128, kKeys * 128);
    pin(accumulators());
    RP_EACH (g, kGroups)
      RP_EACH (i, 2) pin(weights_[g][i].words);
    begin_wgmmas();
    RP_EACH (s, 2 * kGroups) {
      RP_LANES(unsigned, words, 4, weights_[s / 2][l % 2].words[s % 2 * 2 + l / 2]);
      wgmma<T, true>(accumulators(), words, values + s * 16 * 128);
    }
    commit_wgmmas();
  }

  /// Copies kChunks vectors of each key or value from `first` on, in the order of AttentionTiles.
  template <int kChunks, class Loader>
  static RP_DEVICE void copy(Row (*panels)[kKeys], const Loader& loader, int first) {
    // A power of two, so that a thread's keys are constant distances apart.
    constexpr int kAtOnce = kSplitThreads < 2 * kWarpgroup                 ? 16
                            : kSplitThreads < 4 * kWarpgroup || kKeys % 64 ? 32
                                                                           : 64;
    const unsigned own = threadIdx.x % kSplitThreads / kSharedRowVectors;
    if (own >= kAtOnce) return;
    RP_EACH (i, kKeys / kAtOnce)
      copy_row<kChunks>(panels, own + i * kAtOnce, own, loader, first + key_at(own) + key_at(i * kAtOnce));
  }

  template <class Q>
  RP_DEVICE void copy_queries(const Q& q) {
    constexpr int kAtOnce = kKeySplits * kSplitThreads / kSharedRowVectors;
    const unsigned own = threadIdx.x / kSharedRowVectors;
    RP_EACH (i, (kRows + kAtOnce - 1) / kAtOnce) {
      const unsigned row = own + i * kAtOnce;
      if (kRows % kAtOnce == 0 || row < kRows) copy_row<kKeyChunks>(shared_.queries, row, own, q, row);
    }
  }

  /// Eight threads copy a row. `like` differs from `row` by a multiple of 8, and so has the same swizzle.
  template <int kChunks, int kHeight, class Loader>
  static RP_DEVICE void copy_row(Row (*panels)[kHeight], unsigned row, unsigned like, const Loader& loader,
                                 int position) {
    const unsigned vector = threadIdx.x % kSharedRowVectors;
    RP_EACH (panel, (kChunks + kSharedRowVectors - 1) / kSharedRowVectors) {
      const unsigned chunk = panel * kSharedRowVectors + vector;
      if (chunk < kChunks) copy_to_shared(panels[panel][row][vector ^ like % 8], loader(position, chunk));
    }
  }

  Shared& shared_;
  KeyBand<Config> band_;
  Softmax softmax_;
  typename Tiles::Operand weights_[kGroups];
};

}  // namespace rp
#endif
