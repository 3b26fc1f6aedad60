#pragma once

#include "reprise/module.hpp"

// HIP as people write it. It runs on the test device, and each real GPU compiler must accept it.
namespace reprise::test {

constexpr const char* kOrdinarySource = R"hip(
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include "math/wave.h"

namespace dsp {
__device__ int calls = 3;

template <class T, int kThreads>
__global__ void __launch_bounds__(kThreads) sum(const T* in, T* sum) {
  __shared__ T cells[kThreads];
  cells[threadIdx.x] = in[blockIdx.x * kThreads + threadIdx.x];
  __syncthreads();
  const T part = wave_sum(cells[kThreads - 1 - threadIdx.x]);
  if (__lane_id() == 0) atomicAdd(sum, part);
}
__global__ void count(int* out) { *out = ++calls; }
}

template <class T>
__global__ void size_of(int* out, T) { *out = sizeof(T); }
template __global__ void size_of(int*, short);
template <>
__global__ void size_of<char>(int* out, char) { *out = -1; }

__global__ void put(int* out) { *out = 1; }
__global__ void put(int* out, int64_t value) { *out = value >> 32; }

extern "C" __global__ void halves(const float* in, float* out) {
  const half a = __float2half(in[0]), b = in[1];
  half2 pair = __hfma2(__halves2half2(a, b), __float2half2_rn(2), __floats2half2_rn(1, 3));
  pair *= pair;
  out[0] = __half_as_ushort(a);
  out[1] = __half2float(a + b);
  out[2] = __low2float(pair);
  out[3] = __half22float2(pair).y;
  out[4] = hsqrt(__hmul(b, b));
  out[5] = (a < b) + 2 * (__hisinf(__float2half(in[1] * 1e5f)) != 0) + 4 * __hgt(-a, -b);
  out[6] = __half2int_rn(__shfl(b, 0));
}

extern "C" __global__ void library(const float* in, float* out) {
  HIP_DYNAMIC_SHARED(unsigned, turns)
  if (threadIdx.x == 0) turns[0] = 0;
  const int odd = __syncthreads_count(threadIdx.x % 2);
  atomicInc(turns, 9u);
  __syncthreads();
  if (threadIdx.x != 0) return;
  float4 v = 2.0f * make_float4(in[0], in[1], 3, 4) - make_float4(1, 1, 1, 1);
  v /= 2.0f;
  const uchar4 bytes = make_uchar4(1, 2, 3, 250) + make_uchar4(1, 1, 1, 10);
  static_assert(sizeof(std::sqrt(1.0f)) == 4 && sizeof(sqrt(1.0)) == 8 && sizeof(std::uint8_t) == 1, "");
  out[0] = odd;
  out[1] = turns[0];
  out[2] = v.y + (-v).w;
  out[3] = bytes.w;
  out[4] = max(std::abs(-in[1]), -FLT_MAX);
  out[5] = std::isinf(in[0] * INFINITY) + __float2int_rn(in[1]) + (__brev(1u) >> 31);
  out[6] = __saturatef(__ldg(in + 1)) + hipBlockDim_x;
})hip";

inline CompileOptions ordinary_options() {
  return {
      .headers = {{"math/wave.h", "#pragma once\n#include \"../math/wave.h\"\n#include \"sum.h\""}, {"math/sum.h", R"(
template <class T>
__device__ T wave_sum(T x) {
  for (int step = warpSize / 2; step > 0; step /= 2) x += __shfl_down(x, step);
  return x;
})"}},
      .instances = {"dsp::sum<float, 128>", "dsp::sum<int, 2 * 32>"}};
}

}  // namespace reprise::test
