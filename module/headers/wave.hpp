#pragma once

// The wave operations that take a mask of lanes. NVRTC has them built in. Elsewhere they rest on the plain operations,
// so, as in HIP, the lanes of a mask must all be at the same call.
#include <reprise/fallback.h>

namespace __reprise {

#if defined(__REPRISE_CPU__)
enum : unsigned { kWaveSize = __REPRISE_WAVE__ };
#elif defined(__AMDGCN_WAVEFRONT_SIZE)
enum : unsigned { kWaveSize = __AMDGCN_WAVEFRONT_SIZE };
#elif defined(__GFX9__)
enum : unsigned { kWaveSize = 64 };
#else
enum : unsigned { kWaveSize = 32 };
#endif

/// One bit for each lane.
using Lanes = unsigned long long;

__device__ inline Lanes lanes_below(unsigned lane) { return lane < 64 ? (Lanes{1} << lane) - 1 : ~Lanes{0}; }

/// A value of any type, as the words that a shuffle moves.
template <class T>
struct Words {
  enum : unsigned { kCount = (sizeof(T) + 3) / 4 };
  __device__ explicit Words(const T& value) { memcpy(word, &value, sizeof value); }
  unsigned word[kCount] = {};
};

}  // namespace __reprise

#if !defined(__CUDACC_RTC__)

#if !defined(__REPRISE_CPU__)
// Which of these hipRTC declares depends on its version, so ours have other names.
#define __activemask __reprise_activemask
#define __syncwarp __reprise_syncwarp
#define __ballot_sync __reprise_ballot_sync
#define __any_sync __reprise_any_sync
#define __all_sync __reprise_all_sync
#define __shfl_sync __reprise_shfl_sync
#define __shfl_up_sync __reprise_shfl_up_sync
#define __shfl_down_sync __reprise_shfl_down_sync
#define __shfl_xor_sync __reprise_shfl_xor_sync
#define __match_any __reprise_match_any
#define __match_all __reprise_match_all
#define __match_any_sync __reprise_match_any_sync
#define __match_all_sync __reprise_match_all_sync
#define __reduce_add_sync __reprise_reduce_add_sync
#define __reduce_min_sync __reprise_reduce_min_sync
#define __reduce_max_sync __reprise_reduce_max_sync
#define __reduce_and_sync __reprise_reduce_and_sync
#define __reduce_or_sync __reprise_reduce_or_sync
#define __reduce_xor_sync __reprise_reduce_xor_sync
#endif

namespace __reprise {
template <class Mask>
__device__ inline Lanes lanes_of(Mask mask) {
  static_assert(sizeof(Mask) * 8 >= kWaveSize,
                "this chip's waves have 64 lanes, so the mask must be a 64-bit integer, such as ~0ull");
  if ((static_cast<Lanes>(mask) >> __lane_id() & 1) == 0)
    fail("a lane is not in the mask that it gave to a wave function");
  return static_cast<Lanes>(mask) & lanes_below(kWaveSize);
}
}  // namespace __reprise

__REPRISE_FALLBACK unsigned long long __activemask() { return __ballot(1); }

__REPRISE_FALLBACK void __syncwarp() {
#if defined(__REPRISE_CPU__)
  __ballot(1);
#else
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#endif
}
template <class Mask>
__device__ inline void __syncwarp(Mask mask) {
  __reprise::lanes_of(mask);
  __syncwarp();
}

template <class Mask>
__device__ inline unsigned long long __ballot_sync(Mask mask, int predicate) {
  return __ballot(predicate) & __reprise::lanes_of(mask);
}
template <class Mask>
__device__ inline int __any_sync(Mask mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
template <class Mask>
__device__ inline int __all_sync(Mask mask, int predicate) {
  return __ballot_sync(mask, predicate == 0) == 0;
}

#define __REPRISE_MASKED_SHUFFLE(name, plain)                                                \
  template <class Mask, class T>                                                             \
  __device__ inline T name(Mask mask, T value, int lane, int width = __reprise::kWaveSize) { \
    __reprise::lanes_of(mask);                                                               \
    __reprise::Words<T> words{value};                                                        \
    for (unsigned& word : words.word) word = plain(word, lane, width);                       \
    memcpy(&value, words.word, sizeof value);                                                \
    return value;                                                                            \
  }
__REPRISE_MASKED_SHUFFLE(__shfl_sync, __shfl)
__REPRISE_MASKED_SHUFFLE(__shfl_up_sync, __shfl_up)
__REPRISE_MASKED_SHUFFLE(__shfl_down_sync, __shfl_down)
__REPRISE_MASKED_SHUFFLE(__shfl_xor_sync, __shfl_xor)

// Each round settles all the lanes that hold the same bits as the first lane that is left.
template <class Mask, class T>
__device__ inline unsigned long long __match_any_sync(Mask mask, T value) {
  const __reprise::Words<T> words{value};
  __reprise::Lanes mine = 0;
  for (__reprise::Lanes left = __ballot(1); left != 0;) {
    bool is_equal = true;
    for (const unsigned word : words.word) is_equal &= __shfl(word, __ffsll(left) - 1) == word;
    const __reprise::Lanes equal = __ballot(is_equal);
    if (is_equal) mine = equal;
    left &= ~equal;
  }
  return mine & __reprise::lanes_of(mask);
}
template <class Mask, class T>
__device__ inline unsigned long long __match_all_sync(Mask mask, T value, int* are_equal) {
  const __reprise::Lanes present = __ballot_sync(mask, 1);
  *are_equal = __match_any_sync(mask, value) == present;
  return *are_equal != 0 ? __reprise::lanes_of(mask) : 0;
}

#define __REPRISE_MASKED_REDUCTION(name, ...)                                      \
  template <class Mask, class T>                                                   \
  __device__ inline T name(Mask mask, T value) {                                   \
    __reprise::Lanes left = __ballot_sync(mask, 1);                                \
    T a = __shfl(value, __ffsll(left) - 1);                                        \
    for (left &= left - 1; __any(left != 0); left &= left - 1) {                   \
      const T b = __shfl(value, left != 0 ? __ffsll(left) - 1 : int(__lane_id())); \
      if (left != 0) a = __VA_ARGS__;                                              \
    }                                                                              \
    return a;                                                                      \
  }
__REPRISE_MASKED_REDUCTION(__reduce_add_sync, a + b)
__REPRISE_MASKED_REDUCTION(__reduce_min_sync, b < a ? b : a)
__REPRISE_MASKED_REDUCTION(__reduce_max_sync, a < b ? b : a)
__REPRISE_MASKED_REDUCTION(__reduce_and_sync, (a & b))
__REPRISE_MASKED_REDUCTION(__reduce_or_sync, a | b)
__REPRISE_MASKED_REDUCTION(__reduce_xor_sync, a ^ b)

#endif

template <class T>
__device__ inline unsigned long long __match_any(T value) {
  return __match_any_sync(__activemask(), value);
}
template <class T>
__device__ inline unsigned long long __match_all(T value, int* are_equal) {
  return __match_all_sync(__activemask(), value, are_equal);
}

#if defined(__REPRISE_CPU__) || defined(__CUDACC_RTC__)
__REPRISE_FALLBACK unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
__REPRISE_FALLBACK unsigned long long __lanemask_eq() { return 1ull << __lane_id(); }
// As in HIP, these two leave out the lanes that are not active.
__REPRISE_FALLBACK unsigned long long __lanemask_lt() { return __activemask() & __reprise::lanes_below(__lane_id()); }
__REPRISE_FALLBACK unsigned long long __lanemask_gt() {
  return __activemask() & ~__reprise::lanes_below(__lane_id() + 1);
}
#endif
