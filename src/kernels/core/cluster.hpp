#pragma once

#include "kernels/core/async.hpp"

// Thread block clusters. The hardware starts a cluster's blocks together, so none waits for one that is not running.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
namespace rp {

/// Every thread of the cluster must arrive before any wait ends.
RP_DEVICE void arrive_in_cluster() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
RP_DEVICE void await_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }
RP_DEVICE void meet_in_cluster() {
  arrive_in_cluster();
  await_cluster();
}

/// The same place in the shared memory of the cluster's block number `block`.
template <class T>
RP_DEVICE const T* in_block(int block, const T* own) {
  const T* theirs;
  asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(own), "r"(block));
  return theirs;
}

/// Counts the bytes that send_to_block() brings. A phase ends when all that expect() has announced are there.
class alignas(8) ByteBarrier {
 public:
  /// For one thread, with the cluster's barrier before any other block's use.
  RP_DEVICE void init() { asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(this)) : "memory"); }
  /// For one thread, once in each phase.
  RP_DEVICE void expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }
  RP_DEVICE void wait(unsigned parity) const { await_phase(this, parity); }

 private:
  UInt64 state_;
};

/// Stores 16 bytes in the shared memory of the cluster's block number `block`. `to` and `barrier` are this block's own
/// of the same place.
RP_DEVICE void send_to_block(unsigned block, const void* to, Pack<unsigned, 4> words, const ByteBarrier& barrier) {
  const auto remote = [block](const void* own) RP_INLINE {
    unsigned address = shared_address(own);
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    return address;
  };
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
               :
               : "r"(remote(to)), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "r"(remote(&barrier))
               : "memory");
}

}  // namespace rp
#endif
