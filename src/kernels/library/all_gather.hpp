#pragma once

#include "kernels/core/async.hpp"

namespace rp {

/// Gives each block of a cluster a whole vector, of which each has computed kOwn elements, again and again. Zeros
/// follow, up to kLength. Each round is put(), then send() and receive() by all threads. The block must pass a barrier
/// between its last read of the vector and the next put().
///
/// The hardware starts a cluster's blocks together, so none waits for one that is not running.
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
    UInt64 barriers[2];
  };

  RP_DEVICE explicit AllGather(Shared& shared) : shared_{shared} {
    for (int i = threadIdx.x; i < kLength; i += kThreads) shared_.vectors[0][i] = shared_.vectors[1][i] = 0;
    for (int i = threadIdx.x; i < kOwn; i += kThreads) shared_.outgoing[i] = 0;
    if (threadIdx.x < 2)
      asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(shared_.barriers + threadIdx.x)));
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
  }

  RP_DEVICE void put(int place, T value) { shared_.outgoing[place] = value; }

  RP_DEVICE void send() {
    if (threadIdx.x == kThreads - 1) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier()), "n"(16 * kPieces * kBlocks)
                   : "memory");
    }
    __syncthreads();
    const unsigned first = shared_address(shared_.vectors[round_ % 2] + blockIdx.x % kBlocks * kOwn);
    RP_EACH (i, (kPieces * kBlocks + kThreads - 1) / kThreads) {
      const unsigned task = i * kThreads + threadIdx.x;
      if (task >= kPieces * kBlocks) break;
      const unsigned block = task / kPieces, piece = task % kPieces;
      const auto words = load<4>(reinterpret_cast<const unsigned*>(shared_.outgoing) + 4 * piece);
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
                   :
                   : "r"(remote(first + 16 * piece, block)), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]),
                     "r"(remote(barrier(), block))
                   : "memory");
    }
  }

  RP_DEVICE const T* receive() {
    for (unsigned has_arrived = 0; has_arrived == 0;) {
      asm volatile("{\n.reg .pred p;\nmbarrier.try_wait.parity.shared.b64 p, [%1], %2;\nselp.u32 %0, 1, 0, p;\n}"
                   : "=r"(has_arrived)
                   : "r"(barrier()), "r"(round_ / 2 % 2)
                   : "memory");
    }
    return shared_.vectors[round_++ % 2];
  }

 private:
  static RP_DEVICE unsigned remote(unsigned address, unsigned block) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    return address;
  }
  RP_DEVICE unsigned barrier() const { return shared_address(shared_.barriers + round_ % 2); }

  Shared& shared_;
  unsigned round_ = 0;
};
#endif

}  // namespace rp
