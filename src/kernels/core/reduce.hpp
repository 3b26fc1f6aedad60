#pragma once

#include "kernels/core/cluster.hpp"
#include "kernels/core/scalar.hpp"

namespace rp {

template <class T>
RP_DEVICE T shuffle(T x, int mask) {
  if constexpr (sizeof(T) == 8) {
    struct Words {
      int low, high;
    };
    const auto words = bit_cast<Words>(x);
    return bit_cast<T>(Words{shuffle_xor(words.low, mask), shuffle_xor(words.high, mask)});
  } else if constexpr (sizeof(T) == 4) {
    return bit_cast<T>(shuffle_xor(bit_cast<int>(x), mask));
  } else {
    return static_cast<T>(shuffle_xor(x, mask));
  }
}

/// Combines N lanes pairwise, N being a power of two.
template <int N, class T, class Combine>
RP_DEVICE T fold(const T* lanes, Combine combine) {
  if constexpr (N == 1) {
#if defined(__REPRISE_CPU__) && !defined(__clang__) && __GNUC__ < 13
    // GCC's vectorizer drops terms of a signed sum if one lane is read before its conversion from unsigned and another
    // after it (GCC bug 107212). This makes all be read after it.
    if constexpr (__is_same(T, signed char) || __is_same(T, short) || __is_same(T, int) || __is_same(T, Int64)) {
      T lane = lanes[0];
      asm("" : "+r"(lane));
      return lane;
    }
#endif
    return lanes[0];
  } else {
    return combine(fold<N / 2>(lanes, combine), fold<N / 2>(lanes + N / 2, combine));
  }
}

/// Moves partial sums into their totals.
template <class T, int N>
RP_DEVICE void carry(T (&sums)[N], T (&totals)[N]) {
  RP_EACH (l, N) {
    totals[l] += sums[l];
    sums[l] = 0;
  }
}

/// Combines `x` over each kGroup neighbouring threads, and gives all of them the result. kGroup is a power of two; one
/// above the wave size is the whole block. Every thread of the block must call.
template <int kGroup, class T, class Combine>
RP_DEVICE T across(T x, Combine combine) {
  if constexpr (kGroup > kWave) {
    __shared__ T waves[kGroup / kWave];
    x = across<kWave>(x, combine);
    if (threadIdx.x % kWave == 0) waves[threadIdx.x / kWave] = x;
    __syncthreads();
    x = fold<kGroup / kWave>(waves, combine);
    __syncthreads();  // the next call writes `waves` again
    return x;
  } else if constexpr (kGroup > 1) {
    return across<kGroup / 2>(combine(x, shuffle(x, kGroup / 2)), combine);
  } else {
    return x;
  }
}

/// Scratch shared memory, reused by all reductions of one size. `kUse` tells apart areas that are needed together.
template <int kBytes, int kUse>
struct alignas(16) Exchange {
  unsigned char bytes[kBytes];
};

template <class T, int kCount, int kUse>
RP_DEVICE T* exchange() {
  return reinterpret_cast<T*>(shared<Exchange<sizeof(T) * kCount, kUse>>().bytes);
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
/// Combines each of the block's kCount `totals` with those of the other blocks of its cluster.
template <int kCount, int kThreads, int kBlocks, class T, class Combine>
RP_DEVICE const T* across_cluster(T* totals, Combine combine) {
  T* results = exchange<T, kCount, 2>();
  meet_in_cluster();
  for (int i = threadIdx.x; i < kCount; i += kThreads) {
    T parts[kBlocks];
    RP_EACH (block, kBlocks) parts[block] = *static_cast<const volatile T*>(in_block(block, totals + i));
    results[i] = fold<kBlocks>(parts, combine);
  }
  meet_in_cluster();  // no block may write `totals` again, or end, while another reads them
  return results;
}
#else
template <int kCount, int kThreads, int kBlocks, class T, class Combine>
RP_DEVICE const T* across_cluster(T* totals, Combine combine);
#endif

/// Reduces each element of `lanes` over a team of kTeam threads that lie kSpan apart, and over a cluster's kBlocks
/// blocks. Every thread gets the results. If kTeam * kSpan is above the wave size, it must be the whole block. All
/// threads must call this, with a barrier between two calls from one place.
template <int kTeam, int kSpan, int kBlocks, class T, int N, class Combine>
RP_DEVICE void combine_team(T (&lanes)[N], Combine combine) {
  constexpr int kThreads = kTeam * kSpan;
  constexpr int kWaves = kThreads / kWave;
  RP_EACH (round, 6) {
    if ((kSpan << round) < (kWaves > 1 ? kWave : kThreads)) {
      RP_EACH (l, N) lanes[l] = combine(lanes[l], shuffle(lanes[l], kSpan << round));
    }
  }
  if constexpr (kWaves > 1 && kSpan * N * kBlocks == 1) {
    __shared__ T waves[kWaves];
    if (threadIdx.x % kWave == 0) waves[threadIdx.x / kWave] = lanes[0];
    __syncthreads();
    if constexpr (kWaves > 8) {
      lanes[0] = across<kWaves>(waves[threadIdx.x % kWaves], combine);
    } else {
      lanes[0] = fold<kWaves>(waves, combine);
    }
  } else if constexpr (kWaves > 1) {
    constexpr int kCount = kSpan * N;
    T* partials = exchange<T, kWaves * kCount, 0>();
    T* totals = exchange<T, kCount, 1>();
    const int place = threadIdx.x % kSpan;
    if (threadIdx.x % kWave < kSpan) {
      RP_EACH (l, N) partials[threadIdx.x / kWave * kCount + l * kSpan + place] = lanes[l];
    }
    __syncthreads();
    for (int i = threadIdx.x; i < kCount; i += kThreads) {
      T parts[kWaves];
      RP_EACH (wave, kWaves) parts[wave] = partials[wave * kCount + i];
      totals[i] = fold<kWaves>(parts, combine);
    }
    const T* results = totals;
    if constexpr (kBlocks > 1) {
      results = across_cluster<kCount, kThreads, kBlocks>(totals, combine);
    } else {
      __syncthreads();
    }
    RP_EACH (l, N) lanes[l] = results[l * kSpan + place];
  }
}

}  // namespace rp
