#pragma once

#include "kernels/core/cluster.hpp"

namespace rp {

/// Gives each block of a cluster a whole vector, of which each has computed kOwn elements, again and again. Zeros
/// follow, up to kLength. Each round is put(), then send() and receive() by all threads. The block must pass a barrier
/// between its last read of the vector and the next put().
template <class T, int kBlocks, int kOwn, int kLength, int kThreads>
class AllGather;

template <class T, int kOwn, int kLength, int kThreads>
class AllGather<T, 1, kOwn, kLength, kThreads> {
 public:
  struct alignas(16) Shared {
    T vector[kLength];
  };

  RP_DEVICE explicit AllGather(Shared& shared) : shared_{shared} {
    for (int i = kOwn + threadIdx.x; i < kLength; i += kThreads) shared_.vector[i] = 0;
  }

  RP_DEVICE void put(int place, T value) { shared_.vector[place] = value; }
  RP_DEVICE void send() {}
  RP_DEVICE const T* receive() {
    __syncthreads();
    return shared_.vector;
  }

 private:
  Shared& shared_;
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
/// Blocks write into each other's shared memory with st.async, which counts its bytes on an mbarrier there. Two buffers
/// are enough: a block cannot send round n + 2 before all have sent round n + 1, and so have read round n.
template <class T, int kBlocks, int kOwn, int kLength, int kThreads>
class AllGather {
  static constexpr int kPieces = kOwn * sizeof(T) / 16;
  static_assert(kPieces * 16 == kOwn * sizeof(T) && kLength % 4 == 0 && kBlocks * kOwn <= kLength);

 public:
  struct alignas(16) Shared {
    T vectors[2][kLength];
    T outgoing[kOwn];
    ByteBarrier barriers[2];
  };

  RP_DEVICE explicit AllGather(Shared& shared) : shared_{shared} {
    for (int i = threadIdx.x; i < kLength; i += kThreads) shared_.vectors[0][i] = shared_.vectors[1][i] = 0;
    for (int i = threadIdx.x; i < kOwn; i += kThreads) shared_.outgoing[i] = 0;
    if (threadIdx.x < 2) shared_.barriers[threadIdx.x].init();
    meet_in_cluster();
  }

  RP_DEVICE void put(int place, T value) { shared_.outgoing[place] = value; }

  RP_DEVICE void send() {
    if (threadIdx.x == kThreads - 1) barrier().expect(16 * kPieces * kBlocks);
    __syncthreads();
    const auto* first = reinterpret_cast<const unsigned*>(shared_.vectors[round_ % 2] + blockIdx.x % kBlocks * kOwn);
    RP_EACH (i, (kPieces * kBlocks + kThreads - 1) / kThreads) {
      const unsigned task = i * kThreads + threadIdx.x;
      if (task >= kPieces * kBlocks) break;
      const unsigned block = task / kPieces, piece = task % kPieces;
      const auto words = load<4>(reinterpret_cast<const unsigned*>(shared_.outgoing) + 4 * piece);
      send_to_block(block, first + 4 * piece, words, barrier());
    }
  }

  RP_DEVICE const T* receive() {
    barrier().wait(round_ / 2 % 2);
    return shared_.vectors[round_++ % 2];
  }

 private:
  RP_DEVICE ByteBarrier& barrier() const { return shared_.barriers[round_ % 2]; }

  Shared& shared_;
  unsigned round_ = 0;
};
#endif

}  // namespace rp
