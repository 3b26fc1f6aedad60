#pragma once

// What cooperative groups need from each provider.
#include <reprise/wave.h>

#if defined(__HIP__)
extern "C" __device__ __attribute__((convergent)) void __ockl_grid_sync();
extern "C" __device__ __attribute__((const)) int __ockl_grid_is_valid();
#endif

namespace __reprise {

__device__ inline unsigned threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ inline unsigned long long blocks_in_grid() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
__device__ inline unsigned long long block_rank_in_grid() {
  return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

#if defined(__REPRISE_CPU__)

inline bool is_cooperative() { return __reprise_code_object.is_cooperative(context.scheduler); }
inline void wait_for_grid() { __reprise_code_object.wait_for_grid(context.scheduler); }

#elif defined(__CUDACC_RTC__)

/// The driver gives a cooperative launch a workspace, whose second word is the barrier.
inline unsigned* grid_workspace() {
  unsigned high, low;
  asm("mov.u32 %0, %%envreg1;" : "=r"(high));
  asm("mov.u32 %0, %%envreg2;" : "=r"(low));
  return reinterpret_cast<unsigned*>(static_cast<unsigned long long>(high) << 32 | low);
}
inline bool is_cooperative() { return grid_workspace() != nullptr; }

// The blocks add 2^31 between them, so the top bit flips when the last arrives, and the others are as they were.
inline void wait_for_grid() {
  constexpr unsigned kTopBit = 1u << 31;
  __syncthreads();
  if (rank_in_block() == 0) {
    unsigned* barrier = grid_workspace() + 1;
    const unsigned share = block_rank_in_grid() == 0 ? kTopBit - static_cast<unsigned>(blocks_in_grid() - 1) : 1;
    __threadfence();
    const unsigned before = atomicAdd(barrier, share);
    while (((*static_cast<volatile unsigned*>(barrier) ^ before) & kTopBit) == 0) {
    }
    __threadfence();
  }
  __syncthreads();
}

#else

__device__ inline bool is_cooperative() { return __ockl_grid_is_valid() != 0; }
__device__ inline void wait_for_grid() { __ockl_grid_sync(); }

#endif

// The plain cpu device has waves of 32, but also runs source that was written for waves of 64.
#if defined(__REPRISE_CPU_cpu__)
enum : unsigned { kLargestTile = 64 };

/// Every wave of the block runs up to its next wait before any comes back from a poll.
inline void wait_for_other_waves() {
  __syncwarp();
  Poll poll;
  if (context.barrier != nullptr) context.wave_operation(context.scheduler, nullptr, &poll);
}

/// Returns the word that each thread of the two waves gave.
inline const unsigned* share_with_other_wave(unsigned word) {
  static thread_local unsigned words[1024];
  wait_for_other_waves();
  words[rank_in_block()] = word;
  wait_for_other_waves();
  return words + rank_in_block() / kLargestTile * kLargestTile;
}
#else
enum : unsigned { kLargestTile = kWaveSize };
#endif

/// The threads of a tile or a coalesced group.
struct Members {
  Lanes lanes;
  /// How many lanes are numbered together: a wave's, or kLargestTile.
  unsigned span;
  /// A block's tile is a run of lanes. Its ranks then need no counting of bits, which the compiler drops.
  bool is_run = false;
  unsigned run_start = 0, run_length = 0;

  __device__ unsigned own_lane() const { return rank_in_block() % span; }
  __device__ unsigned count() const { return is_run ? run_length : __popcll(lanes); }
  __device__ unsigned rank() const {
    return is_run ? own_lane() - run_start : __popcll(lanes & lanes_below(own_lane()));
  }

  __device__ unsigned lane_of(unsigned member) const {
    if (is_run) return run_start + member;
    Lanes left = lanes;
    for (; member > 0; --member) left &= left - 1;
    return __ffsll(left) - 1;
  }

  /// This thread's tile of `size` threads. The block's last tile may be short.
  __device__ static Members tile_of_block(unsigned size) {
    const unsigned first = rank_in_block() / size * size;
    const unsigned length = min(threads_in_block() - first, size);
    const unsigned span = size > kWaveSize ? kLargestTile : kWaveSize;
    return {lanes_below(length) << first % span, span, true, first % span, length};
  }

  /// Renumbers a set of lanes by rank.
  __device__ Lanes ranks_of(Lanes chosen) const {
    if (is_run) return (chosen & lanes) >> run_start;
    Lanes ranks = 0;
    for (chosen &= lanes; chosen != 0; chosen &= chosen - 1)
      ranks |= Lanes{1} << __popcll(lanes & lanes_below(__ffsll(chosen) - 1));
    return ranks;
  }

  /// The `size` members in a row that include this thread.
  __device__ Members tile_of(unsigned size) const {
    if (size >= count()) return *this;
    if (is_run) return tile_of_block(size);
    const unsigned first = rank() / size * size;
    const Lanes before_end = first + size < count() ? lanes_below(lane_of(first + size)) : ~Lanes{0};
    return {lanes & before_end & ~lanes_below(lane_of(first)), span};
  }

  __device__ void wait_for_members() const {
#if defined(__REPRISE_CPU_cpu__)
    if (span > kWaveSize) return wait_for_other_waves();
#endif
    __syncwarp(lanes);
  }

  __device__ unsigned word_from(unsigned lane, unsigned word) const {
#if defined(__REPRISE_CPU_cpu__)
    if (span > kWaveSize) return share_with_other_wave(word)[lane];
#endif
    return __shfl_sync(lanes, word, lane);
  }

  /// A thread that names no member keeps its own value.
  template <class T>
  __device__ T value_from(unsigned member, T value) const {
    const unsigned lane = member < count() ? lane_of(member) : own_lane();
    Words<T> words{value};
    for (unsigned& word : words.word) word = word_from(lane, word);
    memcpy(&value, words.word, sizeof value);
    return value;
  }

  /// The lanes whose bits equal this thread's.
  template <class T>
  __device__ Lanes lanes_matching(T value) const {
    const Words<T> words{value};
    Lanes matching = lanes;
    for (const unsigned word : words.word) {
#if defined(__REPRISE_CPU_cpu__)
      if (span > kWaveSize) {
        const unsigned* shared = share_with_other_wave(word);
        for (unsigned lane = 0; lane < span; ++lane) matching &= ~(Lanes{shared[lane] != word} << lane);
        continue;
      }
#endif
      matching &= __match_any_sync(lanes, word);
    }
    return matching;
  }

  __device__ Lanes lanes_where(bool predicate) const {
    if (span == kWaveSize) return __ballot_sync(lanes, predicate) & lanes;
    const Lanes same = lanes_matching(predicate);
    return predicate ? same : lanes & ~same;
  }
};

}  // namespace __reprise
