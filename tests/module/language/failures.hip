// Kernels that fail in thread 5, if they are given 0.
#include <cassert>

extern "C" __global__ void asserts(int* out, int n) {
  __syncthreads();
  assert(threadIdx.x != 5 || n > 0);
  __syncthreads();
  *out = 1;
}

extern "C" __global__ void divides(int* out, int n) {
  __syncthreads();
  if (threadIdx.x == 5) *out = opaque(1) / n;
  __syncthreads();
}

extern "C" __global__ void aborts(int* out, int n) {
  if (threadIdx.x == 5 && n == 0) abort();
  *out = 1;
}

extern "C" __global__ void leaves_itself_out(int* out, int n) { *out = __shfl_sync(n == 0 ? ~32ull : ~0ull, n, 0); }

#define NDEBUG
#include <cassert>

extern "C" __global__ void does_not_assert(int* out, int n) {
  assert(n > 0);
  *out = 1;
}
