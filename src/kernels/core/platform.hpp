#pragma once

// What differs between the three kernel compilers. No device header includes a system header: hipRTC has none.
// The generated source defines RP_WAVE, RP_EARLY_START and one RP_MMA_ macro first.

#define RP_DEVICE __device__ __forceinline__
#define RP_INLINE __attribute__((always_inline))

// A posed device has its chip's macros and matrix instructions, but no other builtin.
#if defined(__AMDGCN__) && !defined(__REPRISE_CPU__)
#define RP_AMD_GPU
#endif

// Every lane takes part in every wave operation here, so the cpu provider need not track divergence.
#if defined(__REPRISE_CPU__)
#pragma reprise uniform_waves
#endif

// Arrays stay in registers only if every index is a constant, so RP_EACH must unroll on a GPU. RP_ROLLED never does.
#if defined(__REPRISE_CPU__)
#define RP_EACH(i, n) for (int i = 0; (i) < (n); ++(i))
#define RP_ROLLED RP_EACH
#define RP_OVERLAP_BY(n)
#else
#define RP_EACH(i, n) _Pragma("unroll") for (int i = 0; (i) < (n); ++(i))
#define RP_ROLLED(i, n) _Pragma("unroll 1") for (int i = 0; (i) < (n); ++(i))
#define RP_PRAGMA(text) _Pragma(#text)
#define RP_OVERLAP_BY(n) RP_PRAGMA(unroll n)
#endif
#define RP_OVERLAP RP_OVERLAP_BY(4)

// AMD's compiler moves all of an unrolled loop's loads to its front, and then spills them.
#if defined(__AMDGCN__)
#define RP_EACH_LOADING RP_ROLLED
#else
#define RP_EACH_LOADING RP_EACH
#endif

// A loop that the kernel compiler may unroll or not.
#define RP_FOR(i, n) for (int i = 0; (i) < (n); ++(i))

// A thread's share of a row. Unrolling puts several loads in flight.
#define RP_STRIDE(i, first, end, stride) RP_OVERLAP for (Index i = (first); (i) < (end); (i) += (stride))

// The same, with an expression that is evaluated after each `steps` steps and at the end.
#define RP_STRIDE_IN_PIECES(i, first, end, stride, steps, ...)                         \
  for (Index piece = (first); piece < (end); piece += (steps) * (stride), __VA_ARGS__) \
  RP_STRIDE(i, piece, rp::min<Index>(end, piece + (steps) * (stride)), stride)

// Defines `name` with one element for each lane `l`.
#define RP_LANES(type, name, lanes, ...) \
  type name[lanes];                      \
  RP_EACH (l, lanes) (name)[l] = __VA_ARGS__

namespace rp {

constexpr int kWave = RP_WAVE;

template <class A, class B>
constexpr bool kIsSame = false;
template <class T>
constexpr bool kIsSame<T, T> = true;

template <class To, class From>
RP_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

/// The wave's number in its block. Any condition around a matrix instruction must use this, and not threadIdx. AMD's
/// compiler implements a short branch on threadIdx by clearing the execution mask, which MFMA and WMMA ignore.
RP_DEVICE unsigned wave_index() {
#if defined(RP_AMD_GPU)
  return __builtin_amdgcn_readfirstlane(threadIdx.x / kWave);
#else
  return threadIdx.x / kWave;
#endif
}

/// A block's T in shared memory. There is one of each type, however many parts of a kernel ask for it.
template <class T>
RP_DEVICE T& shared() {
  __shared__ T memory;
  return memory;
}

/// A T in the launch's dynamic shared memory, which may be larger than a static variable can.
template <class T>
RP_DEVICE T& dynamic_shared() {
  extern __shared__ __attribute__((aligned(1024))) unsigned char rp_dynamic_shared[];
  return *reinterpret_cast<T*>(rp_dynamic_shared);
}

/// Programmatic dependent launch: lets the next kernel start, once every block has called this.
RP_DEVICE void release_next() {
#if RP_EARLY_START
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Waits for the previous kernel, then lets the next one start loading its weights. Before this call, only constants
/// may be read and nothing written. In most kernels it is slower to release the next one sooner: waiting blocks of
/// several kernels pile up unevenly on the compute units.
RP_DEVICE void await_previous() {
#if RP_EARLY_START
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  release_next();
}

#if RP_EARLY_START
/// Each of `blocks` blocks asks the L2 cache for its share of the bytes, and does not wait for them.
RP_DEVICE void prefetch_to_l2(const void* from, unsigned bytes, unsigned blocks) {
  const unsigned share = bytes / blocks / 128 * 128;
  if (threadIdx.x != 0 || share == 0) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(static_cast<const char*>(from) + blockIdx.x * share),
               "r"(share));
}
#endif

/// Whether this block is past the `live` blocks that the run's sizes need, and must leave. Some block must await the
/// previous kernel even if none is live, or the next kernel could overtake that one.
RP_DEVICE bool is_spare_block(int live) {
  if (blockIdx.x < static_cast<unsigned>(live)) return false;
  if (blockIdx.x == 0) await_previous();
  return true;
}

#if defined(RP_AMD_GPU)
/// For the result of an instruction that reads other lanes. LLVM 19 moves a WMMA or a permlane into the branch that
/// uses its result, where some of those lanes are off. It does not move inline assembly so.
template <class T>
RP_DEVICE T computed_by_all_lanes(T result) {
  asm("" : "+v"(result));
  return result;
}

/// DPP (data-parallel primitives) lets an instruction read its operand from another lane of the same row of 16.
template <int kControl>
RP_DEVICE int dpp(int word) {
  return __builtin_amdgcn_update_dpp(0, word, kControl, 0xf, 0xf, true);
}
constexpr int quad_perm(int a, int b, int c, int d) { return a | b << 2 | c << 4 | d << 6; }
constexpr int kRowRotateBy8 = 0x128, kRowHalfMirror = 0x141, kRowXorMask = 0x160;
#endif

/// `mask` is a constant once this is inlined.
RP_DEVICE int shuffle_xor(int word, int mask) {
#if defined(__CUDA_ARCH__)
  return __shfl_xor_sync(~0u, word, mask);
#else
#if defined(RP_AMD_GPU)
  // HIP's shuffle goes through the LDS unit, and the wave waits for it.
  if (mask == 1) return dpp<quad_perm(1, 0, 3, 2)>(word);
  if (mask == 2) return dpp<quad_perm(2, 3, 0, 1)>(word);
  if (mask == 8) return dpp<kRowRotateBy8>(word);
#if defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
  if (mask == 4) return dpp<kRowXorMask + 4>(word);
  // Each lane reads the one at its own place in the other row.
  if (mask == 16)
    return computed_by_all_lanes(__builtin_amdgcn_permlanex16(word, word, 0x76543210, 0xfedcba98, false, false));
#else
  if (mask == 4) return dpp<quad_perm(3, 2, 1, 0)>(dpp<kRowHalfMirror>(word));  // 3 ^ 7
#endif
#endif
  return __shfl_xor(word, mask);
#endif
}

// For results that are rounded to float16, where two units in a float's last place are never seen.
#if defined(__REPRISE_CPU__)
RP_DEVICE float fast_exp(float x) { return ::expf(x); }
#else
RP_DEVICE float fast_exp(float x) { return __expf(x); }
#endif

}  // namespace rp
