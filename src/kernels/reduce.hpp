#pragma once

#include "scalar.hpp"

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

}  // namespace rp
