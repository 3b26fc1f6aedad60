#pragma once

// hipRTC's integer, conversion, atomic and timing intrinsics, beyond those of <hip/hip_runtime.h>.
#include <reprise/fallback.h>
#include <reprise/rounding.h>
#include <reprise/type_traits.h>

#if defined(__REPRISE_CPU__)

// The prelude's indices are macros. A program may use their names for its own variables, so here they become variables
// too, which the assembler places over the context's members.
#undef threadIdx
#undef blockIdx
#undef blockDim
#undef gridDim
#define __REPRISE_INDEX(name, member, offset)                              \
  static_assert(__builtin_offsetof(__reprise::Context, member) == offset); \
  asm(".set __reprise_" #member ", _ZN9__reprise7contextE + " #offset);    \
  extern __thread uint3 name asm("__reprise_" #member) __attribute__((visibility("hidden")));
__REPRISE_INDEX(threadIdx, thread, 0)
__REPRISE_INDEX(blockIdx, block, 12)
__REPRISE_INDEX(blockDim, block_size, 24)
__REPRISE_INDEX(gridDim, grid_size, 36)

// The 24-bit products ignore the operands' top bytes.
__REPRISE_FALLBACK unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
__REPRISE_FALLBACK int __mul24(int a, int b) {
  return 1ll * (int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8);
}
__REPRISE_FALLBACK long long __mul64hi(long long a, long long b) { return static_cast<__int128>(a) * b >> 64; }
__REPRISE_FALLBACK unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}
__REPRISE_HALVED_SUMS(__REPRISE_FALLBACK)
__REPRISE_FALLBACK unsigned __sad(int a, int b, unsigned sum) { return sum + (a > b ? 0u + a - b : 0u + b - a); }
__REPRISE_FALLBACK unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }
__REPRISE_FALLBACK unsigned long long __brevll(unsigned long long x) {
  return 1ull * __brev(x) << 32 | __brev(x >> 32);
}
__REPRISE_FALLBACK unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = 1ull * high << 32 | low;
  unsigned result = 0;
  for (int byte = 0; byte < 4; ++byte) result |= (bytes >> (selector >> 4 * byte & 7) * 8 & 0xff) << 8 * byte;
  return result;
}
__REPRISE_FALLBACK unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return (1ull * high << 32 | low) << min(shift, 32u) >> 32;
}
__REPRISE_FALLBACK unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return (1ull * high << 32 | low) >> min(shift, 32u);
}
__REPRISE_FALLBACK unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift & 31);
}
__REPRISE_FALLBACK unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift & 31);
}
/// The position of the nth set bit from `base`, upwards or downwards by the sign of n.
__REPRISE_FALLBACK unsigned __fns(unsigned mask, unsigned base, int n) {
  if (n == 0) return (mask >> base & 1) != 0 ? base : ~0u;
  for (const int step = n > 0 ? 1 : -1; base < 32; base += step) {
    if ((mask >> base & 1) != 0 && (n -= step) == 0) return base;
  }
  return ~0u;
}

__REPRISE_FALLBACK int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__REPRISE_FALLBACK int __double2loint(double x) { return __double_as_longlong(x); }
__REPRISE_FALLBACK double __hiloint2double(int high, int low) {
  return __longlong_as_double(1ull * unsigned(high) << 32 | unsigned(low));
}

#define __REPRISE_TO_INTEGERS(from, From)                               \
  __REPRISE_TO_INTEGER(__REPRISE_FALLBACK, from##2int, From, int)       \
  __REPRISE_TO_INTEGER(__REPRISE_FALLBACK, from##2uint, From, unsigned) \
  __REPRISE_TO_INTEGER(__REPRISE_FALLBACK, from##2ll, From, long long)  \
  __REPRISE_TO_INTEGER(__REPRISE_FALLBACK, from##2ull, From, unsigned long long)
__REPRISE_TO_INTEGERS(__float, float)
__REPRISE_TO_INTEGERS(__double, double)
__REPRISE_TO_FLOATS(__REPRISE_FALLBACK)

// Not inlined, so that they are never fused.
__REPRISE_FALLBACK __noinline__ double __dadd_rn(double a, double b) { return a + b; }
__REPRISE_FALLBACK __noinline__ double __dsub_rn(double a, double b) { return a - b; }
__REPRISE_FALLBACK __noinline__ double __dmul_rn(double a, double b) { return a * b; }
__REPRISE_FALLBACK double __ddiv_rn(double a, double b) { return a / b; }
__REPRISE_FALLBACK double __drcp_rn(double x) { return 1 / x; }
__REPRISE_FALLBACK double __dsqrt_rn(double x) { return sqrt(x); }
__REPRISE_FALLBACK double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define atomicSub_system atomicSub
#define atomicMin_system atomicMin
#define atomicMax_system atomicMax
#define atomicAnd_system atomicAnd
#define atomicOr_system atomicOr
#define atomicXor_system atomicXor

namespace __reprise {
struct Time {
  long seconds, nanoseconds;
};
// Under another name, since <time.h> declares it with its own structure.
int read_clock(int clock, Time* time) asm("clock_gettime");
}  // namespace __reprise

/// In nanoseconds.
__REPRISE_FALLBACK long long clock64() {
  constexpr int kMonotonic = 1;
  __reprise::Time now;
  __reprise::read_clock(kMonotonic, &now);
  return now.seconds * 1000000000 + now.nanoseconds;
}
__REPRISE_FALLBACK long long clock() { return clock64(); }
__REPRISE_FALLBACK long long wall_clock64() { return clock64(); }

__REPRISE_FALLBACK void* malloc(size_t bytes) { return __builtin_malloc(bytes); }
__REPRISE_FALLBACK void free(void* memory) { __builtin_free(memory); }
inline void* operator new(size_t bytes) { return malloc(bytes); }
inline void* operator new[](size_t bytes) { return malloc(bytes); }
inline void operator delete(void* memory) noexcept { free(memory); }
inline void operator delete[](void* memory) noexcept { free(memory); }
inline void operator delete(void* memory, size_t) noexcept { free(memory); }
inline void operator delete[](void* memory, size_t) noexcept { free(memory); }

#elif defined(__CUDACC_RTC__)

__REPRISE_FALLBACK long long wall_clock64() {
  long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

#endif

#if defined(__REPRISE_CPU__) || defined(__CUDACC_RTC__)

__REPRISE_FALLBACK void abort() { __reprise::fail("the kernel called abort"); }
__REPRISE_FALLBACK long long __clock() { return clock(); }
__REPRISE_FALLBACK long long __clock64() { return clock64(); }

#define __REPRISE_BIT_FIELDS(bits, T)                                                       \
  __REPRISE_FALLBACK T __bitextract_u##bits(T x, unsigned offset, unsigned width) {         \
    return x >> offset % bits & ((T{1} << width % bits) - 1);                               \
  }                                                                                         \
  __REPRISE_FALLBACK T __bitinsert_u##bits(T x, T field, unsigned offset, unsigned width) { \
    const T mask = ((T{1} << width % bits) - 1) << offset % bits;                           \
    return (x & ~mask) | (field << offset % bits & mask);                                   \
  }
__REPRISE_BIT_FIELDS(32, uint32_t)
__REPRISE_BIT_FIELDS(64, uint64_t)

// The rest of the vectors' operators.
__REPRISE_VECTOR_OPERATOR(%)
__REPRISE_VECTOR_OPERATOR(&)
__REPRISE_VECTOR_OPERATOR(|)
__REPRISE_VECTOR_OPERATOR(^)
__REPRISE_VECTOR_OPERATOR(<<)
__REPRISE_VECTOR_OPERATOR(>>)
template <class V>
typename __reprise::Vector<V>::Is operator~(V a) {
  return a ^ -1;
}
template <class V>
typename __reprise::Vector<V>::Is& operator++(V& a) {
  return a += 1;
}
template <class V>
typename __reprise::Vector<V>::Is& operator--(V& a) {
  return a -= 1;
}
template <class V>
typename __reprise::Vector<V>::Is operator++(V& a, int) {
  const V old = a;
  ++a;
  return old;
}
template <class V>
typename __reprise::Vector<V>::Is operator--(V& a, int) {
  const V old = a;
  --a;
  return old;
}
template <class V, class Traits = __reprise::Vector<V>, class = typename Traits::Is>
bool operator==(V a, V b) {
  bool are_equal = true;
  Traits::map(a, b, [&](auto x, auto y) { return are_equal &= x == y; });
  return are_equal;
}
template <class V, class = typename __reprise::Vector<V>::Is>
bool operator!=(V a, V b) {
  return !(a == b);
}

// AMD chooses between a hardware instruction and a loop by these names.
#define __REPRISE_ATOMIC_ALIAS(name, plain)                                  \
  template <class T>                                                         \
  T name(T* address, typename __reprise::traits::type_identity<T>::type x) { \
    return plain(address, x);                                                \
  }
__REPRISE_ATOMIC_ALIAS(atomicAddNoRet, atomicAdd)
__REPRISE_ATOMIC_ALIAS(safeAtomicAdd, atomicAdd)
__REPRISE_ATOMIC_ALIAS(safeAtomicMin, atomicMin)
__REPRISE_ATOMIC_ALIAS(safeAtomicMax, atomicMax)
__REPRISE_ATOMIC_ALIAS(unsafeAtomicAdd, atomicAdd)
__REPRISE_ATOMIC_ALIAS(unsafeAtomicMin, atomicMin)
__REPRISE_ATOMIC_ALIAS(unsafeAtomicMax, atomicMax)

#endif

#if !defined(__CUDACC_RTC__)
typedef long clock_t;
__REPRISE_FALLBACK void __trap() { __reprise::fail("the kernel called __trap"); }
#endif
