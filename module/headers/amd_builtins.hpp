#pragma once

// For the cpu provider: the builtins of Clang and of AMD's chips that kernels most often call without a guard.
#include <reprise/rounding.h>
#include <reprise/type_traits.h>
#include <reprise/wave.h>

#if defined(__REPRISE_CPU__) && !defined(__REPRISE_CPU_sm_90__)

// Hints.
#define __builtin_assume(condition) static_cast<void>(0)
#define __builtin_amdgcn_s_setprio(priority) static_cast<void>(0)
#define __builtin_amdgcn_sched_barrier(mask) static_cast<void>(0)
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) static_cast<void>(*(address) = (value))

#define __builtin_amdgcn_s_barrier __syncthreads
#define __builtin_amdgcn_wave_barrier __syncwarp
#define __builtin_amdgcn_fence(...) __threadfence()

// The host's atomics have no scopes.
enum {
  __HIP_MEMORY_SCOPE_SINGLETHREAD = 1,
  __HIP_MEMORY_SCOPE_WAVEFRONT,
  __HIP_MEMORY_SCOPE_WORKGROUP,
  __HIP_MEMORY_SCOPE_AGENT,
  __HIP_MEMORY_SCOPE_SYSTEM
};
template <class T>
__reprise::traits::remove_cv_t<T> __hip_atomic_load(T* address, int order, int /*scope*/) {
  __reprise::traits::remove_cv_t<T> value;
  __atomic_load(address, &value, order);
  return value;
}
template <class T>
void __hip_atomic_store(T* address, __reprise::traits::remove_cv_t<T> value, int order, int /*scope*/) {
  __atomic_store(address, &value, order);
}
#define __REPRISE_SCOPED_ATOMIC(name, plain)                                              \
  template <class T>                                                                      \
  T name(T* address, __reprise::traits::remove_cv_t<T> x, int /*order*/, int /*scope*/) { \
    __threadfence();                                                                      \
    const T old = plain(address, x);                                                      \
    __threadfence();                                                                      \
    return old;                                                                           \
  }
__REPRISE_SCOPED_ATOMIC(__hip_atomic_exchange, atomicExch)
__REPRISE_SCOPED_ATOMIC(__hip_atomic_fetch_add, atomicAdd)
__REPRISE_SCOPED_ATOMIC(__hip_atomic_fetch_min, atomicMin)
__REPRISE_SCOPED_ATOMIC(__hip_atomic_fetch_max, atomicMax)
__REPRISE_SCOPED_ATOMIC(__hip_atomic_fetch_and, atomicAnd)
__REPRISE_SCOPED_ATOMIC(__hip_atomic_fetch_or, atomicOr)
__REPRISE_SCOPED_ATOMIC(__hip_atomic_fetch_xor, atomicXor)

__REPRISE_FALLBACK int __builtin_amdgcn_readlane(int value, int lane) { return __shfl(value, lane); }
__REPRISE_FALLBACK int __builtin_amdgcn_readfirstlane(int value) { return __shfl(value, __ffsll(__ballot(1)) - 1); }
__REPRISE_FALLBACK int __builtin_amdgcn_ds_bpermute(int byte, int value) { return __shfl(value, byte >> 2); }
__REPRISE_FALLBACK float __builtin_amdgcn_rcpf(float x) { return 1 / x; }
__REPRISE_FALLBACK float __builtin_amdgcn_rsqf(float x) { return rsqrtf(x); }
__REPRISE_FALLBACK float __builtin_amdgcn_sqrtf(float x) { return sqrtf(x); }

#define __REPRISE_DOT4(name, Sum, Byte)                                         \
  __REPRISE_FALLBACK Sum name(Sum a, Sum b, Sum sum, bool clamps) {             \
    long long total = sum;                                                      \
    for (int shift = 0; shift < 32; shift += 8)                                 \
      total += static_cast<Byte>(a >> shift) * static_cast<Byte>(b >> shift);   \
    return clamps ? __reprise::saturated<Sum>(total) : static_cast<Sum>(total); \
  }
__REPRISE_DOT4(__builtin_amdgcn_sdot4, int, signed char)
__REPRISE_DOT4(__builtin_amdgcn_udot4, unsigned, unsigned char)

#endif
