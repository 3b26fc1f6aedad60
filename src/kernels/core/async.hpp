#pragma once

#include "kernels/core/shared_layout.hpp"
#include "kernels/core/storage.hpp"

// Asynchronous copies to shared memory, and the barriers with which some of a block's waves wait for others.
namespace rp {

/// A vector to be copied from global memory. It is zeros unless `wanted`; the address may then be anything.
template <class T>
struct DeferredLoad {
  const T* from;
  bool wanted;
};

template <int N = kVector, class T>
RP_DEVICE Pack<T, N> loaded(const Pack<T, N>& vector) {
  return vector;
}
template <int N = kVector, class T>
RP_DEVICE Pack<T, N> loaded(DeferredLoad<T> vector) {
  return load_if<N>(vector.wanted, vector.from);
}

template <class T, int N>
RP_DEVICE void copy_to_shared(Pack<T, N>& to, const Pack<T, N>& vector) {
  to = vector;
}

// cp.async copies to shared memory without passing through registers. A thread commits its copies in groups, and
// later waits for all but the newest groups.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
RP_DEVICE unsigned shared_address(const void* at) { return static_cast<unsigned>(__cvta_generic_to_shared(at)); }

template <class T, int N>
RP_DEVICE void copy_to_shared(Pack<T, N>& to, DeferredLoad<T> vector) {
  const unsigned address = shared_address(&to);
  RP_EACH (i, static_cast<int>(sizeof to / 16)) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(address + 16 * i), "l"(vector.from + i * 16 / sizeof(T)), "r"(vector.wanted ? 16 : 0)
                 : "memory");
  }
}
RP_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kNewest>
RP_DEVICE void await_copies_but() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kNewest) : "memory");
}

/// From sm_90 on: waits until an mbarrier's phase of this parity has ended.
RP_DEVICE void await_phase(const void* barrier, unsigned parity) {
  asm volatile("{\n.reg .pred done;\nagain:\nmbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n@!done bra again;\n}"
               :
               : "r"(shared_address(barrier)), "r"(parity)
               : "memory");
}
#else
template <class T, int N>
RP_DEVICE void copy_to_shared(Pack<T, N>& to, DeferredLoad<T> vector) {
  to = loaded<N>(vector);
}
RP_DEVICE void commit_copies() {}
template <int kNewest>
RP_DEVICE void await_copies_but() {}
#endif

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__REPRISE_CPU_sm_90__)
#define RP_HAS_WGMMA

#if defined(__REPRISE_CPU__)
#define RP_SM90_ASM(...)
/// Only for dynamic shared memory.
RP_DEVICE unsigned shared_address(const void* at) { return __reprise::shared_address(at); }
#else
#define RP_SM90_ASM(...) asm volatile(__VA_ARGS__)
#endif

/// An mbarrier in shared memory. A phase ends with the last of its arrivals, and the next one begins.
class alignas(8) PhaseBarrier {
 public:
#if defined(__REPRISE_CPU__)
  RP_DEVICE void init(int arrivals) { state_.init(arrivals); }
  RP_DEVICE void arrive() { state_.arrive(); }
  RP_DEVICE void arrive_after_copies() { state_.arrive(); }
  RP_DEVICE void wait(unsigned parity) const { state_.wait(parity); }

 private:
  __reprise::PhaseBarrier state_;
#else
  /// For one thread, with a block's barrier before any use.
  RP_DEVICE void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }
  RP_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  /// Arrives once this thread's copies so far have landed, and does not wait for that.
  RP_DEVICE void arrive_after_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this)) : "memory");
  }
  /// Waits for the end of the phase with this parity. The first has 0, so on a new barrier 1 passes at once.
  RP_DEVICE void wait(unsigned parity) const { await_phase(this, parity); }

 private:
  UInt64 state_;
#endif
};

// Named barriers: `id` is from 1 to 15, and kThreads counts all who arrive, whether or not they wait.
#if defined(__REPRISE_CPU__)
template <int kThreads>
RP_DEVICE void arrive_at(int id) {
  __reprise::named_barrier(id, kThreads, false);
}
template <int kThreads>
RP_DEVICE void meet_at(int id) {
  __reprise::named_barrier(id, kThreads, true);
}
RP_DEVICE void sync_wave() { shuffle_xor(0, 0); }
#else
template <int kThreads>
RP_DEVICE void arrive_at(int id) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "n"(kThreads) : "memory");
}
template <int kThreads>
RP_DEVICE void meet_at(int id) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(kThreads) : "memory");
}
RP_DEVICE void sync_wave() { __syncwarp(); }
#endif

// A warpgroup gives up registers, or takes those that others gave up. The kernel needs KernelTemplate::resident.
template <int kRegisters>
RP_DEVICE void shrink_registers() {
  RP_SM90_ASM("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
RP_DEVICE void grow_registers() {
  RP_SM90_ASM("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

#endif

}  // namespace rp
