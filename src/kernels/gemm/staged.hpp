#pragma once

#include "kernels/mma/wgmma.hpp"

namespace rp {

/// One row of an operand's shared-memory tile. Its vectors are swizzled: their order depends on the row.
template <class T>
using StagedRow = Pack<T, kVectorOf<T>>[kSharedRowVectors];

/// A DeferredLoad of codes, which are `fill` unless `wanted`.
struct FilledLoad {
  const Int8* from;
  bool wanted;
  Int8 fill;
};

template <int N>
RP_DEVICE Pack<Int8, N> loaded(FilledLoad vector) {
  return load_or<N>(vector.wanted, vector.from, vector.fill);
}

template <int N>
RP_DEVICE void copy_to_shared(Pack<Int8, N>& to, FilledLoad vector) {
  if (vector.wanted) {
    copy_to_shared(to, DeferredLoad<Int8>{vector.from, true});
  } else {
    to = loaded<N>(vector);
  }
}

/// One wave's accumulators, kTilesM x kTilesN tiles of any MMA, with operands from shared-memory tiles.
template <class Mma, int kTilesM, int kTilesN>
class WaveAccumulators {
  using Form = typename InSharedMemory<Mma>::Form;
  static constexpr int kParts = sizeof(typename Mma::Vector) / sizeof(typename Form::Vector);  // of a vector
  static constexpr int kChunks = Mma::kStep / kVectorOf<typename Mma::Element>;

 public:
  using Element = typename Mma::Element;
  static constexpr int kThreads = kWave, kRows = 16 * kTilesM, kColumns = 16 * kTilesN, kStep = Mma::kStep;

  /// The swizzle. It avoids bank conflicts when lanes read 64 bytes of each of two rows, or one vector of eight rows.
  static RP_DEVICE int place(int row, int vector) {
    return vector ^ (kParts == 2 ? row % 2 * 2 : row % 2 * 4 + row / 2 % 4);
  }
  static RP_DEVICE void publish() {}
  template <int kNewest>
  RP_DEVICE void finish_but() {}

  RP_DEVICE void add(const StagedRow<Element>* a, const StagedRow<Element>* b) {
    const auto reader = [](const StagedRow<Element>* rows) RP_INLINE {
      return [rows](int tile, int row, int step, int chunk) RP_INLINE {
        const int part = step * kChunks + chunk;
        return reinterpret_cast<const typename Form::Vector*>(
            &rows[16 * tile + row][place(row, part / kParts)])[part % kParts];
      };
    };
    RP_EACH_LOADING(step, kSharedRowVectors * kParts / kChunks) {
      FragmentA<Form> left[kTilesM];
      RP_EACH (m, kTilesM) left[m].load(reader(a), m, step);
      RP_EACH (n, kTilesN) {
        FragmentB<Form> right;
        right.load(reader(b), n, step);
        RP_EACH (m, kTilesM) acc_[m][n].add(left[m], right);
      }
    }
  }

  RP_DEVICE void store(SumOf<Element>* corner, int row_stride) const {
    RP_EACH (m, kTilesM)
      RP_EACH (n, kTilesN) acc_[m][n].store(corner + 16 * (m * row_stride + n), row_stride);
  }

  template <int kSplitK, class A, class B>
  RP_DEVICE void mend(float* corner, int row_stride, WaveShare share, const A& a, const B& b) const {
    mend_split_sums<kSplitK, kSharedRowVectors / kChunks>(acc_, corner, row_stride, share, a, b);
  }

 private:
  AccumulatorTile<Form> acc_[kTilesM][kTilesN];
};

/// One block of a GEMM whose operands pass through a pipeline of shared-memory tiles, so that each is fetched once for
/// all its waves.
///
/// Each wave, or with wgmma each warpgroup, has one Accumulators. They form a kWavesM x kWavesN grid, repeated kSplitK
/// times along K. Each of the kStages pipeline stages holds a tile for every split. Copies are kPrefetch K iterations
/// ahead, which may equal kStages only if there are no more iterations than that.
template <class Config, class Accumulators>
class PipelinedGemm {
  static constexpr int kWavesM = Config::kWavesM, kWavesN = Config::kWavesN, kSplitK = Config::kSplitK;
  static constexpr int kStages = Config::kStages, kPrefetch = Config::kPrefetch;
  using Element = typename Accumulators::Element;
  using Row = StagedRow<Element>;
  static constexpr int kRows = Accumulators::kRows * kWavesM, kColumns = Accumulators::kColumns * kWavesN;
  static constexpr int kThreads = Accumulators::kThreads * kWavesM * kWavesN * kSplitK;
  static constexpr int kVectorsInStep = Accumulators::kStep / kVectorOf<Element>,
                       kStepsInTile = kSharedRowVectors / kVectorsInStep;
  using Results = SharedAccumulators<kSplitK, kRows, kColumns, Element>;
  static constexpr GemmLayout kLayout{sizeof(Row) / kSharedRowVectors, kRows, kColumns, kSplitK, kStages};

 public:
  union Shared {
    Row tiles[kStages][kSplitK][kLayout.tile_rows()];
    Results results;
  };
  static_assert(sizeof(Shared) == kLayout.bytes());

  RP_DEVICE PipelinedGemm(Shared& shared, int steps)
      : shared_{shared}, steps_{steps}, iterations_{(steps + kSplitK * kStepsInTile - 1) / (kSplitK * kStepsInTile)} {}

  template <class B>
  RP_DEVICE void preload(const B& b) {
    RP_EACH (iteration, kPrefetch) {
      if (iteration == 0 || iteration < iterations_) copy<kColumns>(b, iteration, iteration, kRows);
    }
  }

  template <class A, class B>
  RP_DEVICE void multiply(const A& a, const B& b) {
    RP_EACH (iteration, kPrefetch) {
      if (iteration == 0 || iteration < iterations_) copy<kRows>(a, iteration, iteration, 0);
      commit_copies();
    }
    const int wave = threadIdx.x / Accumulators::kThreads;
    const int split = wave % kSplitK;
    const int column = wave / kSplitK % kWavesN * Accumulators::kColumns;
    const int row = wave / (kSplitK * kWavesN) % kWavesM * Accumulators::kRows;
    Accumulators acc;
    // The loop always executes once. If it could be skipped, ptxas would serialise the wgmma instructions.
    for (int iteration = 0, used = 0, filled = kPrefetch % kStages; iteration == 0 || iteration < iterations_;
         ++iteration) {
      await_copies_but<kPrefetch - 1>();
      Accumulators::publish();
      __syncthreads();
      const Row* tile = shared_.tiles[used][split];
#if defined(__AMDGCN__)
      // With no cp.async, the next tiles wait in registers, so that their loads overlap this iteration's MMAs.
      const bool has_next = kPrefetch < kStages && iteration + kPrefetch < iterations_;
      Held<kRows> next_a;
      Held<kColumns> next_b;
      if (has_next) {
        hold<kRows>(next_a, a, iteration + kPrefetch);
        hold<kColumns>(next_b, b, iteration + kPrefetch);
      }
      acc.add(tile + row, tile + kRows + column);
      if (has_next) {
        release<kRows>(next_a, filled, 0);
        release<kColumns>(next_b, filled, kRows);
      }
#else
      acc.add(tile + row, tile + kRows + column);
      if (kPrefetch < kStages && iteration + kPrefetch < iterations_) {
        copy<kRows>(a, iteration + kPrefetch, filled, 0);
        copy<kColumns>(b, iteration + kPrefetch, filled, kRows);
      }
#endif
      commit_copies();
      // The next iteration overwrites the stage just used, so wait for its MMAs, unless the pipeline has a spare stage.
      acc.template finish_but<kPrefetch + 1 == kStages ? 0 : 1>();
      used = used + 1 == kStages ? 0 : used + 1;
      filled = filled + 1 == kStages ? 0 : filled + 1;
    }
    acc.template finish_but<0>();
    __syncthreads();
    auto* const corner = &shared_.results.parts[split][row][column];
    acc.store(corner, Results::kStride);
    if constexpr (kIsSplit<typename Config::Mma>)
      acc.template mend<kSplitK>(corner, Results::kStride, {row / 16, column / 16, split, steps_}, a, b);
    __syncthreads();
  }

  template <int N>
  RP_DEVICE void result(SumOf<Element> (&lanes)[N], int row, int column) const {
    shared_.results.total(lanes, row, column);
  }

 private:
  /// Each split's threads fill that split's tile, so that all of a thread's vectors have the same k.
  template <int kCount, class Loader>
  RP_DEVICE void copy(const Loader& loader, int iteration, int to, int first) {
    constexpr int kAtOnce = kThreads / (kSplitK * kSharedRowVectors);
    const int vector = threadIdx.x % kSharedRowVectors;
    const int own_row = threadIdx.x / kSharedRowVectors % kAtOnce;
    const int split = kSplitK == 1 ? 0 : threadIdx.x / (kSharedRowVectors * kAtOnce);
    const int step = (iteration * kSplitK + split) * kStepsInTile + vector / kVectorsInStep;
    RP_EACH (i, (kCount + kAtOnce - 1) / kAtOnce) {
      const int row = own_row + i * kAtOnce;
      if ((i + 1) * kAtOnce <= kCount || row < kCount) {
        copy_to_shared(
            shared_.tiles[to][split][first + row][Accumulators::place(kAtOnce % 8 == 0 ? own_row : row, vector)],
            kAtOnce % 16 == 0 ? loader(own_row / 16 + i * (kAtOnce / 16), own_row % 16, step, vector % kVectorsInStep)
                              : loader(row / 16, row % 16, step, vector % kVectorsInStep));
      }
    }
  }

#if defined(__AMDGCN__)
  // copy() in two halves, between which a thread's vectors are in registers.
  static constexpr int kRowsAtOnce = kThreads / (kSplitK * kSharedRowVectors);
  template <int kCount>
  using Held = Pack<Element, kVectorOf<Element>>[(kCount + kRowsAtOnce - 1) / kRowsAtOnce];

  /// Calls `visit(i, split, row, vector)` for the thread's vector number i.
  template <int kCount, class Visitor>
  static RP_DEVICE void each_vector(const Visitor& visit) {
    const unsigned member = threadIdx.x % kThreads;
    RP_EACH (i, (kCount + kRowsAtOnce - 1) / kRowsAtOnce) {
      const unsigned row = member / kSharedRowVectors % kRowsAtOnce + i * kRowsAtOnce;
      if (row < kCount) visit(i, member / (kSharedRowVectors * kRowsAtOnce), row, member % kSharedRowVectors);
    }
  }

  template <int kCount, class Loader>
  static RP_DEVICE void hold(Held<kCount>& held, const Loader& loader, int iteration) {
    each_vector<kCount>([&](int i, int split, unsigned row, unsigned vector) RP_INLINE {
      const int step = (iteration * kSplitK + split) * kStepsInTile + vector / kVectorsInStep;
      held[i] = loaded<kVectorOf<Element>>(loader(row / 16, row % 16, step, vector % kVectorsInStep));
    });
  }

  template <int kCount>
  RP_DEVICE void release(const Held<kCount>& held, int to, int first) {
    each_vector<kCount>([&](int i, int split, unsigned row, unsigned vector) RP_INLINE {
      shared_.tiles[to][split][first + row][Accumulators::place(row, vector)] = held[i];
    });
  }
#endif

  Shared& shared_;
  int steps_;
  int iterations_;
};

template <class Config>
using StagedGemm = PipelinedGemm<Config, WaveAccumulators<typename Config::Mma, Config::kTilesM, Config::kTilesN>>;

#if defined(RP_HAS_WGMMA)
template <class Config>
using WgmmaGemm = PipelinedGemm<Config, WarpgroupAccumulators<typename Config::Mma, Config::kTilesM, Config::kTilesN>>;
#endif

}  // namespace rp
