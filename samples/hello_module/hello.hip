#include <hip/hip_runtime.h>

// The kernel takes no arguments, so its result is a variable of the module.
__device__ unsigned launches;

extern "C" __global__ void hello() { atomicAdd(&launches, 1u); }
