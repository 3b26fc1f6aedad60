#pragma once

#include "kernels/mma/wgmma.hpp"

namespace rp {

/// A run that has not been read yet. It is zeros unless `wanted`; the address may then be anything.
template <class T>
struct Unread {
  const T* from;
  bool wanted;
};

template <class T>
RP_DEVICE void stage(Pack<T, kRun>& to, const Pack<T, kRun>& run) {
  to = run;
}

// NVIDIA copies to shared memory without holding the data in registers, in batches that a thread waits for later.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
template <class T>
RP_DEVICE void stage(Pack<T, kRun>& to, Unread<T> run) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(&to));
  RP_EACH (i, static_cast<int>(sizeof to / 16)) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(address + 16 * i), "l"(run.from + i * 16 / sizeof(T)), "r"(run.wanted ? 16 : 0)
                 : "memory");
  }
}
RP_DEVICE void end_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kNewest>
RP_DEVICE void await_batches_but() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kNewest) : "memory");
}
#else
template <class T>
RP_DEVICE void stage(Pack<T, kRun>& to, Unread<T> run) {
  to = load_if<kRun>(run.wanted, run.from);
}
RP_DEVICE void end_batch() {}
template <int kNewest>
RP_DEVICE void await_batches_but() {}
#endif

/// One wave's kTilesM x kTilesN tiles of sums, on any unit, with operands in slabs.
template <class Unit, int kTilesM, int kTilesN>
class WaveSums {
 public:
  using Element = typename Unit::Element;
  static constexpr int kThreads = kWave, kRows = 16 * kTilesM, kColumns = 16 * kTilesN, kStep = Unit::kStep;

  /// Neither two rows' halves nor one run of eight rows share a bank.
  static RP_DEVICE int place(int row, int run) { return run ^ (row % 2 * 4 + row / 2 % 4); }
  static RP_DEVICE void publish() {}
  template <int kNewest>
  RP_DEVICE void finish_but() {}

  RP_DEVICE void add(const SlabRow<Element>* a, const SlabRow<Element>* b) {
    const auto reader = [](const SlabRow<Element>* rows) RP_INLINE {
      return [rows](int tile, int row, int step, int chunk)
                 RP_INLINE { return rows[16 * tile + row][place(row, step * (kStep / kRun) + chunk)]; };
    };
    RP_EACH (step, kSlabRuns * kRun / kStep) {
      TileA<Unit> left[kTilesM];
      RP_EACH (m, kTilesM) left[m].load(reader(a), m, step);
      RP_EACH (n, kTilesN) {
        TileB<Unit> right;
        right.load(reader(b), n, step);
        RP_EACH (m, kTilesM) sums_[m][n].add(left[m], right);
      }
    }
  }

  RP_DEVICE void store(float* corner, int row_stride) const {
    RP_EACH (m, kTilesM)
      RP_EACH (n, kTilesN) sums_[m][n].store(corner + 16 * (m * row_stride + n), row_stride);
  }

 private:
  TileSums<Unit> sums_[kTilesM][kTilesN];
};

/// One block of a matrix product whose operands pass through shared memory, so that each is fetched once for all its
/// waves. Teams, each a wave or a wave group with its Sums, form a kTeamsM x kTeamsN grid, kTeamsK deep. A stage holds
/// a slab for each of those depths. Copies run kAhead stages ahead, which may be all kStages only if K has no more.
template <class Sums, int kTeamsM, int kTeamsN, int kTeamsK, int kStages, int kAhead>
class StagedContraction {
  using Row = SlabRow<typename Sums::Element>;
  static constexpr int kRows = Sums::kRows * kTeamsM, kColumns = Sums::kColumns * kTeamsN;
  static constexpr int kThreads = Sums::kThreads * kTeamsM * kTeamsN * kTeamsK;
  static constexpr int kRunsInStep = Sums::kStep / kRun, kStepsInSlab = kSlabRuns / kRunsInStep;
  using Results = PartialSums<kTeamsK, kRows, kColumns>;

 public:
  union Shared {
    Row slabs[kStages][kTeamsK][kRows + kColumns];
    Results results;
  };

  RP_DEVICE StagedContraction(Shared& shared, int steps)
      : shared_{shared}, turns_{(steps + kTeamsK * kStepsInSlab - 1) / (kTeamsK * kStepsInSlab)} {}

  template <class B>
  RP_DEVICE void preload(const B& b) {
    RP_EACH (turn, kAhead) {
      if (turn == 0 || turn < turns_) copy<kColumns>(b, turn, turn, kRows);
    }
  }

  template <class A, class B>
  RP_DEVICE void multiply(const A& a, const B& b) {
    RP_EACH (turn, kAhead) {
      if (turn == 0 || turn < turns_) copy<kRows>(a, turn, turn, 0);
      end_batch();
    }
    const int team = threadIdx.x / Sums::kThreads;
    const int depth = team % kTeamsK;
    const int column = team / kTeamsK % kTeamsN * Sums::kColumns;
    const int row = team / (kTeamsK * kTeamsN) % kTeamsM * Sums::kRows;
    Sums sums;
    // With a path around the loop, CUDA's assembler would wait for each of a wave group's instructions in turn.
    for (int turn = 0, used = 0, filled = kAhead % kStages; turn == 0 || turn < turns_; ++turn) {
      await_batches_but<kAhead - 1>();
      Sums::publish();
      __syncthreads();
      const Row* slab = shared_.slabs[used][depth];
      sums.add(slab + row, slab + kRows + column);
      if (kAhead < kStages && turn + kAhead < turns_) {
        copy<kRows>(a, turn + kAhead, filled, 0);
        copy<kColumns>(b, turn + kAhead, filled, kRows);
      }
      end_batch();
      // The next turn fills this turn's stage, unless there is one to spare.
      sums.template finish_but<kAhead + 1 == kStages ? 0 : 1>();
      used = used + 1 == kStages ? 0 : used + 1;
      filled = filled + 1 == kStages ? 0 : filled + 1;
    }
    sums.template finish_but<0>();
    __syncthreads();
    sums.store(&shared_.results.parts[depth][row][column], Results::kStride);
    __syncthreads();
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    shared_.results.total(lanes, row, column);
  }

 private:
  /// The threads of each depth fill one slab, so that all of a thread's runs have the same k.
  template <int kCount, class Loader>
  RP_DEVICE void copy(const Loader& loader, int turn, int to, int first) {
    constexpr int kAtOnce = kThreads / (kTeamsK * kSlabRuns);
    const int run = threadIdx.x % kSlabRuns;
    const int own_row = threadIdx.x / kSlabRuns % kAtOnce;
    const int depth = kTeamsK == 1 ? 0 : threadIdx.x / (kSlabRuns * kAtOnce);
    const int step = (turn * kTeamsK + depth) * kStepsInSlab + run / kRunsInStep;
    RP_EACH (i, (kCount + kAtOnce - 1) / kAtOnce) {
      const int row = own_row + i * kAtOnce;
      if ((i + 1) * kAtOnce <= kCount || row < kCount) {
        stage(shared_.slabs[to][depth][first + row][Sums::place(kAtOnce % 8 == 0 ? own_row : row, run)],
              kAtOnce % 16 == 0 ? loader(own_row / 16 + i * (kAtOnce / 16), own_row % 16, step, run % kRunsInStep)
                                : loader(row / 16, row % 16, step, run % kRunsInStep));
      }
    }
  }

  Shared& shared_;
  int turns_;
};

}  // namespace rp
