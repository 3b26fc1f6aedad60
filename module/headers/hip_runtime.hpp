#pragma once

// <hip/hip_runtime.h> for device code. hipRTC has nearly all of it built in, and this adds the same to NVRTC and the
// host compiler. It is separate from their preambles, so that source which does not include it compiles faster.
#include <cstdint>

#if defined(__REPRISE_CPU__)

#define __REPRISE_VECTOR1(name, T) \
  struct name##1 { T x; };         \
  inline name##1 make_##name##1(T x) { return {x}; }
#define __REPRISE_ALL_VECTORS(name, T) __REPRISE_VECTOR1(name, T) __REPRISE_VECTORS(name, T)
__REPRISE_VECTOR1(float, float)
__REPRISE_VECTOR1(int, int)
__REPRISE_VECTOR1(uint, unsigned)
__REPRISE_ALL_VECTORS(char, signed char)
__REPRISE_ALL_VECTORS(uchar, unsigned char)
__REPRISE_ALL_VECTORS(short, short)
__REPRISE_ALL_VECTORS(ushort, unsigned short)
__REPRISE_ALL_VECTORS(long, long)
__REPRISE_ALL_VECTORS(ulong, unsigned long)
__REPRISE_ALL_VECTORS(longlong, long long)
__REPRISE_ALL_VECTORS(ulonglong, unsigned long long)
__REPRISE_ALL_VECTORS(double, double)

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x{x}, y{y}, z{z} {}
  constexpr dim3(__reprise::Index index) : dim3{index.x, index.y, index.z} {}
  constexpr dim3(uint3 index) : dim3{index.x, index.y, index.z} {}
  constexpr operator uint3() const { return {x, y, z}; }
  unsigned x, y, z;
};

inline unsigned __lane_id() { return __reprise::context.lane; }

namespace __reprise {
inline thread_local int predicate_count;
}
inline int __syncthreads_count(int predicate) {
  int& count = __reprise::predicate_count;
  count = 0;
  __syncthreads();
  count += predicate != 0;
  __syncthreads();
  const int total = count;
  __syncthreads();
  return total;
}
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(predicate == 0) == 0; }

__REPRISE_ATOMIC(atomicInc, old >= x ? 0 : old + 1)
__REPRISE_ATOMIC(atomicDec, old == 0 || old > x ? x : old - 1)
#define atomicAdd_system atomicAdd
#define atomicExch_system atomicExch
#define atomicCAS_system atomicCAS

template <class T>
T __ldg(const T* address) {
  return *address;
}
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}
inline int __mulhi(int a, int b) { return static_cast<long long>(a) * b >> 32; }
inline long long __double_as_longlong(double x) { return __reprise::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return __reprise::bits_as<double>(x); }
inline int __float2int_rz(float x) { return isnan(x) ? 0 : static_cast<int>(fmin(fmax(x, -0x1p31), 0x1p31 - 1)); }
inline int __float2int_rn(float x) { return __float2int_rz(rintf(x)); }
inline int __float2int_rd(float x) { return __float2int_rz(floorf(x)); }
inline int __float2int_ru(float x) { return __float2int_rz(ceilf(x)); }
inline float __int2float_rn(int x) { return static_cast<float>(x); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
// Not inlined, so that they are never fused.
[[gnu::noinline]] inline float __fadd_rn(float a, float b) { return a + b; }
[[gnu::noinline]] inline float __fsub_rn(float a, float b) { return a - b; }
[[gnu::noinline]] inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
#define __frsqrt_rn rsqrtf
#define __log2f log2f
#define __log10f log10f
#define __exp10f exp10f
#define __tanf tanf
#define __sincosf sincosf

#elif defined(__CUDACC_RTC__)

inline unsigned __lane_id() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// CUDA has these for integers only.
#define __REPRISE_FLOAT_ATOMIC(name, T, Bits, to_bits, from_bits, choose)                            \
  inline T name(T* address, T x) {                                                                   \
    auto* word = reinterpret_cast<Bits*>(address);                                                   \
    for (Bits old = *word;;) {                                                                       \
      const Bits seen = atomicCAS(word, old, static_cast<Bits>(to_bits(choose(from_bits(old), x)))); \
      if (seen == old) return from_bits(old);                                                        \
      old = seen;                                                                                    \
    }                                                                                                \
  }
__REPRISE_FLOAT_ATOMIC(atomicMin, float, unsigned, __float_as_uint, __uint_as_float, fminf)
__REPRISE_FLOAT_ATOMIC(atomicMax, float, unsigned, __float_as_uint, __uint_as_float, fmaxf)
__REPRISE_FLOAT_ATOMIC(atomicMin, double, unsigned long long, __double_as_longlong, __longlong_as_double, fmin)
__REPRISE_FLOAT_ATOMIC(atomicMax, double, unsigned long long, __double_as_longlong, __longlong_as_double, fmax)

#endif

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

#ifndef HIP_DYNAMIC_SHARED
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#endif

#ifndef hipThreadIdx_x
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#endif

#if defined(__REPRISE_CPU__) || defined(__CUDACC_RTC__)

#define __HIP_DEVICE_COMPILE__ 1
#pragma nv_diag_suppress 1444  // CUDA 13 deprecates double4

// HIP's vectors have arithmetic. These are templates, so that a program's own operators come first.
namespace __reprise {

/// `Is` names a type only for a vector.
template <class V>
struct Vector {};
template <class V, class T>
struct VectorOf {
  using Is = V;
  using Element = T;
  template <class Operation>
  static V map(V a, V b, Operation operation) {
    a.x = operation(a.x, b.x);
    if constexpr (sizeof(V) > sizeof(T)) a.y = operation(a.y, b.y);
    if constexpr (sizeof(V) > 2 * sizeof(T)) a.z = operation(a.z, b.z);
    if constexpr (sizeof(V) > 3 * sizeof(T)) a.w = operation(a.w, b.w);
    return a;
  }
  static V splat(T x) {
    return map(V{}, V{}, [x](T, T) { return x; });
  }
};
#define __REPRISE_VECTOR(V, T) \
  template <>                  \
  struct Vector<V> : VectorOf<V, T> {};
#define __REPRISE_ARITHMETIC(name, T) \
  __REPRISE_VECTOR(name##1, T) __REPRISE_VECTOR(name##2, T) __REPRISE_VECTOR(name##3, T) __REPRISE_VECTOR(name##4, T)
__REPRISE_ARITHMETIC(float, float)
__REPRISE_ARITHMETIC(int, int)
__REPRISE_ARITHMETIC(uint, unsigned)
__REPRISE_ARITHMETIC(char, signed char)
__REPRISE_ARITHMETIC(uchar, unsigned char)
__REPRISE_ARITHMETIC(short, short)
__REPRISE_ARITHMETIC(ushort, unsigned short)
__REPRISE_ARITHMETIC(long, long)
__REPRISE_ARITHMETIC(ulong, unsigned long)
__REPRISE_ARITHMETIC(longlong, long long)
__REPRISE_ARITHMETIC(ulonglong, unsigned long long)
__REPRISE_ARITHMETIC(double, double)

}  // namespace __reprise

#define __REPRISE_VECTOR_OPERATOR(op)                                \
  template <class V, class Traits = __reprise::Vector<V>>            \
  typename Traits::Is operator op(V a, V b) {                        \
    return Traits::map(a, b, [](auto x, auto y) { return x op y; }); \
  }                                                                  \
  template <class V, class Traits = __reprise::Vector<V>>            \
  V operator op(V a, typename Traits::Element b) {                   \
    return a op Traits::splat(b);                                    \
  }                                                                  \
  template <class V, class Traits = __reprise::Vector<V>>            \
  V operator op(typename Traits::Element a, V b) {                   \
    return Traits::splat(a) op b;                                    \
  }                                                                  \
  template <class V, class Other>                                    \
  typename __reprise::Vector<V>::Is& operator op##=(V& a, Other b) { \
    return a = a op b;                                               \
  }
__REPRISE_VECTOR_OPERATOR(+)
__REPRISE_VECTOR_OPERATOR(-)
__REPRISE_VECTOR_OPERATOR(*)
__REPRISE_VECTOR_OPERATOR(/)
template <class V>
typename __reprise::Vector<V>::Is operator-(V a) {
  return __reprise::Vector<V>::map(a, a, [](auto x, auto) { return -x; });
}

#endif
