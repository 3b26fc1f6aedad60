// Kernels that fail in thread 5, if they are given 0.
#include <cassert>

extern "C" __global__ void asserts(int* out, int n) {
  __syncthreads();
  assert(threadIdx.x != 5 || n > 0);
  __syncthreads();
  if (blockIdx.x == 0) *out = 1;
}

extern "C" __global__ void divides(int* out, int n) {
  __syncthreads();
  if (threadIdx.x == 5 && blockIdx.x == 0) *out = opaque(1) / n;
  __syncthreads();
}

extern "C" __global__ void aborts(int* out, int n) {
  if (threadIdx.x == 5 && n == 0) abort();
  if (blockIdx.x == 0) *out = 1;
}

extern "C" __global__ void leaves_itself_out(int* out, int n) {
  const int value = __shfl_sync(n == 0 ? ~32ull : ~0ull, n, 0);
  if (blockIdx.x == 0) *out = value;
}

#define NDEBUG
#include <cassert>

extern "C" __global__ void does_not_assert(int* out, int n) {
  assert(n > 0);
  if (blockIdx.x == 0) *out = 1;
}
