#pragma once

#include "kernels/gemm/cluster_sum.hpp"
#include "kernels/gemm/staged.hpp"
#include "kernels/mma/wgmma.hpp"

#if defined(RP_HAS_WGMMA)
namespace rp {

/// How the threads of a warpgroup share a tile of kRows rows. In each pass, each takes 16 bytes.
template <int kRows, int kRowBytes>
struct TileCopy {
  static constexpr int kChunks = kRowBytes / 16, kRowsInPass = kWarpgroup / kChunks;
  static constexpr int kPasses = (kRows + kRowsInPass - 1) / kRowsInPass;

  static RP_DEVICE unsigned row() { return threadIdx.x % kWarpgroup / kChunks; }
  static RP_DEVICE unsigned chunk() { return threadIdx.x % kChunks; }
  static RP_DEVICE bool has(int pass) {
    return (pass + 1) * kRowsInPass <= kRows || pass * kRowsInPass + row() < kRows;
  }

  /// Copies `loader(pass)` to `place(pass)`. Loads cannot be moved past stores, so those of a batch come first.
  template <int kMostBatch, bool kUnrolls, class Loader, class Place>
  static RP_DEVICE void copy(const Loader& loader, const Place& place) {
    constexpr int kBatches = (kPasses + kMostBatch - 1) / kMostBatch, kBatch = (kPasses + kBatches - 1) / kBatches;
    const auto batch = [&](int first) RP_INLINE {
      decltype(loader(0)) vectors[kBatch];
      RP_EACH (i, kBatch) vectors[i] = loader(min(first + i, kPasses - 1));
      RP_EACH (i, kBatch)
        if (has(first + i)) copy_to_shared(place(first + i), vectors[i]);
    };
    if constexpr (kUnrolls) {
      RP_EACH (i, kBatches) batch(i * kBatch);
    } else {
      RP_ROLLED(i, kBatches) batch(i * kBatch);
    }
  }

  /// Rounds this thread's floats to TF32 where they have landed. If kLow is not 0, it splits them, and puts the low
  /// parts that many bytes further on.
  template <int kLow, class Place>
  static RP_DEVICE void convert(const Place& place) {
    constexpr int kBatch = kPasses < 4 ? kPasses : 4;
    RP_FOR(batch, (kPasses + kBatch - 1) / kBatch) {
      Pack<float, 4> vectors[kBatch] = {};
      RP_EACH (i, kBatch)
        if (has(batch * kBatch + i)) vectors[i] = place(batch * kBatch + i);
      RP_EACH (i, kBatch) {
        if (!has(batch * kBatch + i)) continue;
        Pack<float, 4>* const to = &place(batch * kBatch + i);
        if constexpr (kLow > 0) {
          RP_LANES(SplitFloat, parts, 4, split_float(vectors[i][l]));
          RP_EACH (l, 4) vectors[i].put(l, bit_cast<float>(parts[l].low));
          to[kLow / 16] = vectors[i];
          RP_EACH (l, 4) vectors[i].put(l, bit_cast<float>(parts[l].high));
        } else {
          RP_EACH (l, 4) vectors[i].put(l, bit_cast<float>(round_to_tf32(vectors[i][l])));
        }
        *to = vectors[i];
      }
    }
  }
};

/// A warp-specialised GEMM or convolution for sm_90. One warpgroup, the producer, fills a ring of shared-memory stages.
/// kWarpgroups others, the consumers, multiply and then run the epilogue from their registers. A block takes several
/// tiles in turn, so the next tile's operands arrive during an epilogue.
///
/// A slab is kRowBytes of K for each of the rows of A that a tile reads. In a convolution those are the pixels of the
/// input, with a halo, and each of the kTaps taps multiplies the same slab from another row on. A GEMM has one tap. A
/// stage holds B for kStageTaps taps, and the first stage of a slab brings that slab along.
///
/// A consumer has kParts parts of 64 rows, each of which is eight sets of eight consecutive rows of the slab. Pitches
/// count rows of the slab.
///
/// With split-K, the kSplitK blocks of a cluster take one tile. Each then has the results for a share of its columns.
template <class Config>
class PersistentGemm {
  using T = typename Config::Element;
  using Acc = typename Config::Accumulator;
  using Vector = Pack<T, 16 / sizeof(T)>;
  static constexpr int kWarpgroups = Config::kWarpgroups, kParts = Config::kParts, kColumns = Config::kColumns;
  static constexpr int kRowBytes = Config::kRowBytes, kStages = Config::kStages, kStageTaps = Config::kStageTaps;
  static constexpr int kSlabRows = Config::kSlabRows, kSlabStages = Config::kTaps / kStageTaps, kLanes = Config::kLanes;
  static constexpr int kSplitK = Config::kSplitK;
  static constexpr bool kSplits = Config::kSplits != 0, kConverts = kIsSame<T, float>;
  /// Converting A in shared memory takes that memory's bandwidth, which only TF32 with several taps makes up for.
  static constexpr bool kConvertsInRegisters = kSplits || (kConverts && Config::kTaps == 1);
  static constexpr PersistentLayout kLayout{
      kRowBytes, kSlabRows, kColumns, kStageTaps, kSlabStages, kStages, kSplits, 64 * kWarpgroups* kParts, kSplitK};
  /// The accumulators of a part that are left to this block after split-K.
  static constexpr int kOwn = kColumns / 2 / kSplitK;
  static constexpr int kSlabs = kLayout.slabs(), kSteps = kRowBytes / 32;
  /// How far B's low parts lie from its high parts.
  static constexpr int kLow = kSplits ? kStages * kLayout.stage_bytes() : 0;
  /// A copy is twice as fast if each eight threads take one whole cache line. So a stage keeps the short rows that
  /// packed weights have, as kPieces tiles for each tap.
  static constexpr int kPieceBytes = Config::kPieceBytes, kPieces = kRowBytes / kPieceBytes;
  static constexpr int kTileBytes = kColumns * kPieceBytes;
  using SlabCopy = TileCopy<kSlabRows, kRowBytes>;
  using PieceCopy = TileCopy<kColumns, kPieceBytes>;
  /// A stage is handed over once its copies have landed. That is free if they are all asynchronous and need no work.
  /// Otherwise the producer waits for them, kLag stages after it began them.
  static constexpr bool kCopiesArrive = Config::kIsPlain != 0 && !kConverts;
  static constexpr int kLag = kStages / 2;

 public:
  struct Shared {
    alignas(1024) unsigned char tiles[kLayout.tile_bytes()];
    ClusterSum<Acc, kSplitK, kParts, kColumns / 2, kWarpgroups * kWarpgroup> sum;
    PhaseBarrier full[kStages];
    PhaseBarrier empty[kStages];
  };
  static_assert(sizeof(Shared) == kLayout.bytes());

  /// `slabs` is the number of them that this block takes of a tile.
  RP_DEVICE PersistentGemm(Shared& shared, int slabs) : shared_{shared}, slabs_{slabs} {}

  /// Calls `produce(tile)` or `consume(tile)` for this block's tiles.
  template <class Index, class Produce, class Consume>
  RP_DEVICE void run(Index first, Index tiles, const Produce& produce, const Consume& consume) {
    if (threadIdx.x < kStages) {
      shared_.full[threadIdx.x].init(kCopiesArrive ? kWarpgroup : 4);
      shared_.empty[threadIdx.x].init(4 * kWarpgroups);
    }
    shared_.sum.begin();
    __syncthreads();
    if (warpgroup() == kWarpgroups) {
      if constexpr (Config::kProducerRegisters > 0) shrink_registers<Config::kProducerRegisters>();
      each_tile(first, tiles, produce);
      drain();
      shared_.sum.leave();
    } else {
      if constexpr (Config::kProducerRegisters > 0) grow_registers<Config::kConsumerRegisters>();
      each_tile(first, tiles, consume);
    }
  }

  /// Separate from load(), so that weights can load while the previous kernel is still running.
  /// `b(pass, row, slab, tap, piece, chunk)` is 16 bytes of B, where TileCopy says.
  template <class B>
  RP_DEVICE void preload(const B& b) {
    if (issued_ > 0) return;
    preloaded_ = min(kStages, slabs_ * kSlabStages);
    RP_ROLLED(stage, preloaded_) copy_b(b, stage, stage / kSlabStages, stage % kSlabStages);
  }

  /// `a(pass, row, slab, chunk)` is likewise for the slab.
  template <class A, class B>
  RP_DEVICE void load(const A& a, const B& b) {
    RP_ROLLED(slab, slabs_) {
      RP_ROLLED(step, kSlabStages) {
        if (issued_ >= preloaded_) {
          shared_.empty[ring_.stage].wait(ring_.parity ^ 1);
          copy_b(b, ring_.stage, slab, step);
        }
        if (step == 0) copy_a(a, slab);
        ++issued_;
        if constexpr (kCopiesArrive) {
          shared_.full[ring_.stage].arrive_after_copies();
        } else {
          commit_copies();
          if (issued_ > kLag) hand_over();
        }
        ring_.advance(step);
      }
    }
  }

  RP_DEVICE void multiply() {
    if constexpr (kConvertsInRegisters) {
      multiply_from_registers();
    } else {
      multiply_from_shared();
    }
    shared_.sum.reduce(acc_);
  }

  /// The same for split operands. `term(part, half, column, k, sum)` adds one of a result's `terms` with an FMA.
  template <class Term>
  RP_DEVICE void multiply(const Term& term, int terms) {
    multiply();
    float nan_unless_finite = 0;
    RP_EACH (part, kParts) {
      RP_EACH (i, kOwn) {
        nan_unless_finite = ::fmaf(acc_[part][i], 0, nan_unless_finite);
        acc_[part][i] *= kSplitUnscale;
      }
    }
    if (nan_unless_finite == 0) return;
    constexpr int kCount = kParts * kOwn;
    RP_ROLLED(at, kCount) {
      float sum = 0;
      RP_EACH (i, kCount) sum = i == at ? acc_[i / kOwn][i % kOwn] : sum;
      if (is_finite(sum)) continue;
      const int pair = at % kOwn / 4;
      const int column = (pair / (kLanes / 2) * 4 + threadIdx.x % 4) * kLanes + pair % (kLanes / 2) * 2 + at % 2;
      sum = 0;
      RP_ROLLED(k, terms) {
        sum = term(at / kOwn, at / 2 % 2, column, k, sum);
        if (sum != sum) break;
      }
      RP_EACH (i, kCount)
        if (i == at) acc_[i / kOwn][i % kOwn] = sum;
    }
  }

  /// N results from column `group * 4 * kLanes + lane % 4 * kLanes + first` on, in row `lane / 4` of the part's set
  /// `2 * wave + half`. The arguments must be constants.
  template <int N>
  RP_DEVICE void result(Acc (&lanes)[N], int part, int half, int group, int first) const {
    RP_EACH (l, N) lanes[l] = acc_[part][(group * kLanes + first + l) / 2 * 4 + 2 * half + (first + l) % 2];
  }

 private:
  struct Ring {
    int stage = 0;
    unsigned parity = 0;
    int slab = 0;

    RP_DEVICE void advance(int step) {
      if (++stage == kStages) {
        stage = 0;
        parity ^= 1;
      }
      if constexpr (kSlabStages == 1) {
        slab = stage;
      } else if (step + 1 == kSlabStages) {
        slab = slab + 1 == kSlabs ? 0 : slab + 1;
      }
    }
  };

  /// The shuffle tells the compiler that this is the same for a whole wave, so descriptors stay in uniform registers.
  static RP_DEVICE int own_warpgroup() { return __shfl(static_cast<int>(threadIdx.x / kWarpgroup), 0); }
  RP_DEVICE int warpgroup() const { return warpgroup_; }
  static RP_DEVICE int tap_row(unsigned tap) {
    return tap / Config::kTapsAcross * Config::kTapPitchDown + tap % Config::kTapsAcross * Config::kTapPitchAcross;
  }
  RP_DEVICE unsigned char* slab_at(int slab) const { return shared_.tiles + slab * kLayout.slab_bytes(); }
  RP_DEVICE unsigned char* stage_at(int stage) const { return slab_at(kSlabs) + stage * kLayout.stage_bytes(); }

  template <class Index, class Body>
  static RP_DEVICE void each_tile(Index tile, Index tiles, const Body& body) {
    do {
      body(tile);
      tile += Config::kBlocks;
    } while (Config::kBlocks > 0 && tile < tiles);
  }

  RP_DEVICE Vector& own_a(int slab, int pass) const {
    const unsigned offset = swizzled<kRowBytes>(threadIdx.x % kWarpgroup * 16) + pass * kWarpgroup * 16;
    return *reinterpret_cast<Vector*>(slab_at(slab) + offset);
  }
  /// B's rows are permuted, so that a consumer's thread gets kLanes consecutive columns and not two.
  RP_DEVICE Vector& own_b(int stage, int tile, int pass) const {
    const unsigned column = pass * PieceCopy::kRowsInPass + PieceCopy::row();
    const unsigned row =
        column / (4 * kLanes) * (4 * kLanes) + column % kLanes / 2 * 8 + column / kLanes % 4 * 2 + column % 2;
    return *reinterpret_cast<Vector*>(stage_at(stage) + tile * kTileBytes +
                                      swizzled<kPieceBytes>(row * kPieceBytes + PieceCopy::chunk() * 16));
  }

  /// A halo has many passes, whose addresses would all be kept in registers if they were unrolled.
  template <class A>
  RP_DEVICE void copy_a(const A& a, int slab) {
    SlabCopy::template copy<Config::kBatch, Config::kTaps == 1>(
        [&](int pass) RP_INLINE { return a(pass, SlabCopy::row(), slab, SlabCopy::chunk()); },
        [&](int pass) RP_INLINE -> Vector& { return own_a(ring_.slab, pass); });
  }

  template <class B>
  RP_DEVICE void copy_b(const B& b, int stage, int slab, int step) {
    RP_EACH (tile, kStageTaps * kPieces) {
      const int tap = step * kStageTaps + tile / kPieces;
      PieceCopy::template copy<Config::kBatch, true>(
          [&](int pass) RP_INLINE { return b(pass, PieceCopy::row(), slab, tap, tile % kPieces, PieceCopy::chunk()); },
          [&](int pass) RP_INLINE -> Vector& { return own_b(stage, tile, pass); });
    }
  }

  /// Gives the consumers the oldest stage whose copies were begun.
  RP_DEVICE void hand_over() {
    await_copies_but<kLag>();
    if constexpr (kConverts) {
      if (!kConvertsInRegisters && landed_step_ == 0)
        SlabCopy::template convert<0>([&](int pass) RP_INLINE -> Vector& { return own_a(landed_.slab, pass); });
      RP_EACH (tile, kStageTaps * kPieces) {
        PieceCopy::template convert<kLow>([&](int pass)
                                              RP_INLINE -> Vector& { return own_b(landed_.stage, tile, pass); });
      }
    }
    publish_to_wgmma();
    sync_wave();
    if (threadIdx.x % kWave == 0) shared_.full[landed_.stage].arrive();
    landed_.advance(landed_step_);
    landed_step_ = landed_step_ + 1 == kSlabStages ? 0 : landed_step_ + 1;
  }

  RP_DEVICE void drain() {
    if constexpr (kCopiesArrive) {
      commit_copies();
      await_copies_but<0>();
    } else {
      RP_ROLLED(i, kLag) {
        commit_copies();
        if (++issued_ > kLag) hand_over();
      }
    }
  }

  RP_DEVICE void release(int stage) {
    if (threadIdx.x % kWave == 0) shared_.empty[stage].arrive();
  }

  static RP_DEVICE int b_offset(int tap, int k) {
    return (tap * kPieces + 32 * k / kPieceBytes) * kTileBytes + 32 * k % kPieceBytes;
  }

  /// Clears the accumulators, and calls `body(first_row, b)` for each of a tile's stages once it is full.
  template <class Body>
  RP_DEVICE void each_stage(const Body& body) {
    RP_EACH (part, kParts)
      RP_EACH (i, kColumns / 2) acc_[part][i] = 0;
    // The loop always executes once. If it could be skipped, ptxas would serialise the wgmma instructions.
    int left = slabs_ * kSlabStages;
    int step = 0;
    do {
      shared_.full[ring_.stage].wait(ring_.parity);
      if constexpr (kCopiesArrive) publish_to_wgmma();
      body(warpgroup() * Config::kWarpgroupPitch + tap_row(step * kStageTaps),
           shared_matrix<kPieceBytes>(stage_at(ring_.stage)));
      ring_.advance(step);
      step = step + 1 == kSlabStages ? 0 : step + 1;
    } while (--left > 0);
  }

  RP_DEVICE void multiply_from_shared() {
    int previous = -1;
    each_stage([&](int first_row, SharedMatrix b) RP_INLINE {
      const SharedMatrix a =
          shared_matrix<kRowBytes>(slab_at(ring_.slab), Config::kSetPitch * kRowBytes) + first_row * kRowBytes;
      begin_wgmmas();
      RP_EACH (tap, kStageTaps) {
        RP_EACH (k, kSteps) {
          RP_EACH (part, kParts)
            wgmma<T>(acc_[part], a + ((part * Config::kPartPitch + tap_row(tap)) * kRowBytes + 32 * k),
                     b + b_offset(tap, k));
        }
      }
      commit_wgmmas();
      await_wgmmas_but<1>();
      if (previous >= 0) release(previous);
      previous = ring_.stage;
    });
    await_wgmmas_but<0>();
    release(previous);
    RP_EACH (part, kParts) pin(acc_[part]);
  }

  RP_DEVICE void multiply_from_registers() {
    each_stage([&](int first_row, SharedMatrix b) RP_INLINE {
      RP_ROLLED(tap, kStageTaps) {
        RP_EACH (part, kParts)
          add_converted(acc_[part], first_row + part * Config::kPartPitch + tap_row(tap), b + b_offset(tap, 0));
      }
      release(ring_.stage);
    });
  }

  RP_DEVICE void add_converted(float (&acc)[kColumns / 2], int first_row, SharedMatrix b) {
    first_row += threadIdx.x % kWarpgroup / kWave * 2 * Config::kSetPitch;
    unsigned high[kSteps][4];
    unsigned low[kSteps][4];
    RP_EACH (k, kSteps) {
      load_fragment(high[k], [&](int set, int row, int half) RP_INLINE {
        const unsigned offset = (first_row + set * Config::kSetPitch + row) * kRowBytes + 32 * k + 16 * half;
        return slab_at(ring_.slab) + swizzled<kRowBytes>(offset);
      });
    }
    RP_EACH (k, kSteps) {
      RP_EACH (i, 4) {
        const auto x = bit_cast<float>(high[k][i]);
        const SplitFloat parts = kSplits ? split_float(x) : SplitFloat{round_to_tf32(x), 0};
        high[k][i] = parts.high;
        low[k][i] = parts.low;
      }
      pin(high[k]);
      if constexpr (kSplits) pin(low[k]);
    }
    auto& sums = kSplits ? terms_ : acc;
    begin_wgmmas();
    if constexpr (kSplits) {
      RP_EACH (k, kSteps) wgmma<T, false>(sums, low[k], b + b_offset(0, k), k > 0);
      RP_EACH (k, kSteps) wgmma<T, false>(sums, high[k], b + (b_offset(0, k) + kLow));
    }
    RP_EACH (k, kSteps) wgmma<T, false>(sums, high[k], b + b_offset(0, k));
    commit_wgmmas();
    await_wgmmas_but<0>();
    pin(sums);
    if constexpr (kSplits) {
      RP_EACH (i, kColumns / 2) acc[i] += sums[i];
    }
  }

  Shared& shared_;
  int slabs_;
  int warpgroup_ = own_warpgroup();
  Ring ring_;  ///< The next stage to fill, or to multiply.
  Ring landed_;
  int landed_step_ = 0;
  int issued_ = 0;
  int preloaded_ = 0;
  Acc acc_[kParts][kColumns / 2];
  Acc terms_[kColumns / 2] = {};  ///< Of a few steps of split operands.
};

}  // namespace rp
#endif
