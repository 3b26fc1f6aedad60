// What the graph layer's own kernels share. It goes before each of their files.

using Size = unsigned long long;

// On gfx12 a plain load or store of pinned memory may stop at a cache that the host does not see. A volatile one has
// system scope. Any range here may be pinned.
#if defined(__GFX12__)
#define COHERENT volatile
using Wide = unsigned __attribute__((vector_size(16)));
#else
#define COHERENT
struct alignas(16) Wide {
  unsigned a, b, c, d;
};
#endif

template <class T>
__device__ __forceinline__ T load(const void* from) {
  return *static_cast<const COHERENT T*>(from);
}

template <class T>
__device__ __forceinline__ void store(void* to, T value) {
  *static_cast<COHERENT T*>(to) = value;
}

/// Lets the next kernel start, and waits for the one before.
__device__ __forceinline__ void take_turn() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <class Step>
__device__ __forceinline__ void share_out(Size count, Step step) {
  const Size stride = Size{gridDim.x} * blockDim.x;
  for (Size i = Size{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) step(i);
}
