// Draws a token from one row of logits, with one block. LOGIT_BITS is 32 or 16, and IS_BFLOAT is 0 or 1.
#include <hip/hip_fp16.h>

#include "sampling.hpp"

__device__ float logit_at(const void* logits, int i) {
  if (LOGIT_BITS == 32) return static_cast<const float*>(logits)[i];
  if (IS_BFLOAT) return __uint_as_float(unsigned{static_cast<const unsigned short*>(logits)[i]} << 16);
  return __half2float(static_cast<const __half*>(logits)[i]);
}

/// An integer that is ordered as the float is.
__device__ unsigned key_of(float x) {
  const unsigned bits = __float_as_uint(x + 0.0f);
  return bits >> 31 != 0 ? ~bits : bits | 1u << 31;
}

/// The key of the k-th largest logit, by a radix select: each pass counts the keys that agree with it so far by their
/// next 8 bits.
__device__ unsigned kth_largest_key(const void* logits, int count, unsigned k) {
  __shared__ unsigned counts[256];
  unsigned found = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    if (threadIdx.x < 256) counts[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += kSamplingThreads) {
      const unsigned digits = (key_of(logit_at(logits, i)) ^ found) >> shift;
      if (digits < 256) atomicAdd(&counts[digits], 1u);
    }
    __syncthreads();
    unsigned digit = 255;
    for (; counts[digit] < k; --digit) k -= counts[digit];
    found |= digit << shift;
    __syncthreads();
  }
  return found;
}

/// Noise whose sum with each logit is largest for a token with that token's softmax probability (the Gumbel-max trick).
/// So drawing needs no normalisation and no cumulative sum.
__device__ float gumbel(unsigned long long seed, int token) {
  // SplitMix64.
  unsigned long long x = seed + (token + 1ull) * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ x >> 27) * 0x94d049bb133111ebull;
  // Winners come from the smallest of these, where floats are dense.
  const float uniform = fminf((static_cast<float>(x >> 32) + 0.5f) * 0x1p-32f, 1 - 0x1p-24f);
  return -logf(-log1pf(-uniform));
}

/// Writes the token and its position where the model's next step reads them, and the token for the host too.
extern "C" __global__ void __launch_bounds__(kSamplingThreads)
    sample(const void* logits, int count, const Draw* draw, long long* token, long long* position,
           long long* for_host) {
  const float temperature = draw->temperature;
  const bool is_cut = temperature > 0 && draw->top_k > 0 && draw->top_k < count;
  const unsigned least = is_cut ? kth_largest_key(logits, count, draw->top_k) : 0;

  // A score's key is in the high half. Of equal scores, the low half prefers the first token.
  unsigned long long best = 0;
  for (int i = threadIdx.x; i < count; i += kSamplingThreads) {
    const float logit = logit_at(logits, i);
    if (key_of(logit) < least) continue;
    const float score = temperature > 0 ? logit + temperature * gumbel(draw->seed, i) : logit;
    const unsigned long long rank = static_cast<unsigned long long>(key_of(score)) << 32 | ~static_cast<unsigned>(i);
    best = rank > best ? rank : best;
  }
  __shared__ unsigned long long ranks[kSamplingThreads];
  ranks[threadIdx.x] = best;
  for (unsigned half = kSamplingThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half && ranks[threadIdx.x + half] > ranks[threadIdx.x])
      ranks[threadIdx.x] = ranks[threadIdx.x + half];
  }
  if (threadIdx.x != 0) return;
  *token = *for_host = ~static_cast<unsigned>(ranks[0]);
  *position = draw->position;
}
