#pragma once

#include "kernels/core/cluster.hpp"
#include "kernels/core/scalar.hpp"

namespace rp {

/// Split-K over the kBlocks blocks of a cluster, as a reduce-scatter. Each of kThreads threads has kParts arrays of
/// kCount accumulators. Block b gets the totals of each array's b-th share, at the array's start.
template <class Acc, int kBlocks, int kParts, int kCount, int kThreads>
class ClusterSum;

template <class Acc, int kParts, int kCount, int kThreads>
class ClusterSum<Acc, 1, kParts, kCount, kThreads> {
 public:
  RP_DEVICE void begin() {}
  RP_DEVICE void leave() {}
  RP_DEVICE void reduce(Acc (& /*acc*/)[kParts][kCount]) {}
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
/// It lies in shared memory.
template <class Acc, int kBlocks, int kParts, int kCount, int kThreads>
class ClusterSum {
  static constexpr int kShare = kCount / kBlocks;
  static_assert(kShare * kBlocks == kCount && kShare % 4 == 0);

 public:
  /// For all of the block's threads. Each then calls reduce() or leave().
  RP_DEVICE void begin() {
    if (threadIdx.x == 0) barrier_.init();
    __syncwarp();
    arrive_in_cluster();
  }
  RP_DEVICE void leave() { await_cluster(); }

  RP_DEVICE void reduce(Acc (&acc)[kParts][kCount]) {
    const unsigned own = blockIdx.x % kBlocks;
    await_cluster();
    if (threadIdx.x == 0) barrier_.expect(sizeof inbox_);
    RP_EACH (block, kBlocks) {
      if (block == own) continue;
      each_vector([&](int part, int i) RP_INLINE {
        RP_LANES(unsigned, words, 4, bit_cast<unsigned>(acc[part][block * kShare + i + l]));
        send_to_block(block, &inbox_[own - (own > block)][part][i / 4][threadIdx.x], pack<unsigned>(words), barrier_);
      });
    }
    RP_EACH (block, kBlocks) {
      RP_EACH (part, kParts)
        RP_EACH (i, kShare) acc[part][i] = block == own ? acc[part][block * kShare + i] : acc[part][i];
    }
    barrier_.wait(0);
    RP_EACH (other, kBlocks - 1) {
      each_vector([&](int part, int i) RP_INLINE {
        const Pack<Acc, 4> theirs = inbox_[other][part][i / 4][threadIdx.x];
        RP_EACH (l, 4) acc[part][i + l] = add(acc[part][i + l], theirs[l]);
      });
    }
  }

 private:
  template <class Body>
  static RP_DEVICE void each_vector(const Body& body) {
    RP_EACH (part, kParts)
      RP_EACH (i, kShare / 4) body(part, 4 * i);
  }

  Pack<Acc, 4> inbox_[kBlocks - 1][kParts][kShare / 4][kThreads];
  ByteBarrier barrier_;
};
#endif

}  // namespace rp
