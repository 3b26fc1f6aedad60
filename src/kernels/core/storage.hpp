#pragma once

#include "kernels/core/platform.hpp"

// The types that elements are stored in, and their wide types, which they are computed in.
namespace rp {

using Int8 = signed char;
using UInt8 = unsigned char;
using UInt16 = unsigned short;
using Int64 = long long;
using UInt64 = unsigned long long;

struct Half {
  unsigned short bits;
};
struct BHalf {
  unsigned short bits;
};

template <class T>
RP_DEVICE T widen(T x) {
  return x;
}
RP_DEVICE float widen(BHalf x) { return bit_cast<float>(static_cast<unsigned>(x.bits) << 16); }
RP_DEVICE float widen(Half x) {
#if defined(__CUDA_ARCH__)
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  return static_cast<float>(bit_cast<_Float16>(x.bits));
#endif
}

template <class T>
using Wide = decltype(widen(T{}));

template <class T>
RP_DEVICE T narrow(Wide<T> x) {
  return x;
}
template <>
RP_DEVICE BHalf narrow<BHalf>(float x) {
  const auto word = bit_cast<unsigned>(x);
  return {static_cast<unsigned short>(x != x ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16)};
}
template <>
RP_DEVICE Half narrow<Half>(float x) {
#if defined(__CUDA_ARCH__)
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return {bits};
#else
#if defined(RP_AMD_GPU)
  // LLVM 19 would merge a product with this conversion into fma(a, b, 0), which turns -0 into 0.
  if (!__builtin_constant_p(x)) asm("" : "+v"(x));
#endif
  return {bit_cast<unsigned short>(static_cast<_Float16>(x))};
#endif
}

template <class T>
RP_DEVICE unsigned narrow_pair(float low, float high) {
  return narrow<T>(low).bits | static_cast<unsigned>(narrow<T>(high).bits) << 16;
}
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
template <>
RP_DEVICE unsigned narrow_pair<Half>(float low, float high) {
  unsigned word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}
#endif

/// How many elements share a register, where the kernel compiler would otherwise give each its own.
template <class T, int N>
constexpr int kPackedInWord = sizeof(T) != sizeof(Wide<T>) ? 2 : 1;
template <int N>
constexpr int kPackedInWord<Int8, N> = N % 4 == 0 ? 4 : 1;
template <int N>
constexpr int kPackedInWord<UInt8, N> = kPackedInWord<Int8, N>;

/// A vector: N consecutive elements that are loaded or stored with one or a few instructions. N is a power of two
/// above 1.
template <class T, int N, int kInWord = kPackedInWord<T, N>>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T elements[N];

  RP_DEVICE T operator[](int lane) const { return elements[lane]; }
  RP_DEVICE T stored(int lane) const { return elements[lane]; }
  RP_DEVICE void put(int lane, T x) { elements[lane] = x; }
  RP_DEVICE void fill(const T (&lanes)[N]) {
    RP_EACH (l, N) elements[l] = lanes[l];
  }
};

/// Halves stay paired in words, as registers and matrix instructions hold them.
template <class T, int N>
struct alignas(2 * N < 16 ? 2 * N : 16) Pack<T, N, 2> {
  unsigned words[N / 2];

  RP_DEVICE float operator[](int lane) const { return widen(stored(lane)); }
  RP_DEVICE T stored(int lane) const { return {static_cast<unsigned short>(words[lane / 2] >> lane % 2 * 16)}; }
  /// Lanes must be put in order.
  RP_DEVICE void put(int lane, T x) {
    words[lane / 2] = lane % 2 == 0 ? x.bits : words[lane / 2] | static_cast<unsigned>(x.bits) << 16;
  }
  RP_DEVICE void fill(const float (&lanes)[N]) {
    RP_EACH (i, N / 2) words[i] = narrow_pair<T>(lanes[2 * i], lanes[2 * i + 1]);
  }
};

/// Likewise bytes.
template <class T, int N>
struct alignas(N < 16 ? N : 16) Pack<T, N, 4> {
  unsigned words[N / 4];

  RP_DEVICE T operator[](int lane) const { return static_cast<T>(words[lane / 4] >> lane % 4 * 8); }
  RP_DEVICE T stored(int lane) const { return (*this)[lane]; }
  /// Lanes must be put in order.
  RP_DEVICE void put(int lane, T x) {
    words[lane / 4] = (lane % 4 == 0 ? 0 : words[lane / 4]) | unsigned{static_cast<UInt8>(x)} << lane % 4 * 8;
  }
  RP_DEVICE void fill(const T (&lanes)[N]) {
    RP_EACH (l, N) put(l, lanes[l]);
  }
};

// Defines the Pack `name` from one stored element for each lane `l`.
#define RP_COLLECT(type, name, lanes, ...) \
  rp::Pack<type, lanes> name;              \
  RP_EACH (l, lanes) (name).put(l, __VA_ARGS__)

template <class T, int N>
RP_DEVICE Pack<T, N> pack(const Wide<T> (&lanes)[N]) {
  Pack<T, N> packed;
  packed.fill(lanes);
  return packed;
}

template <int N, class T>
RP_DEVICE Pack<T, N> load(const T* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}

/// Zeros unless `wanted`; the address may then be anything.
template <int N, class T>
RP_DEVICE Pack<T, N> load_if(bool wanted, const T* from) {
  Pack<T, N> packed{};
  if (wanted) packed = load<N>(from);
  return packed;
}

/// The same for codes, which are padded with their zero point.
template <int N>
RP_DEVICE Pack<Int8, N> load_or(bool wanted, const Int8* from, Int8 fill) {
  Pack<Int8, N> packed;
  RP_EACH (i, N / 4) packed.words[i] = static_cast<UInt8>(fill) * 0x01010101u;
  if (wanted) packed = load<N>(from);
  return packed;
}

template <class T, int N>
RP_DEVICE Pack<T, N> choose(bool first, Pack<T, N> a, Pack<T, N> b) {
  if (first) b = a;
  return b;
}

template <class T, int N>
RP_DEVICE void store(T* to, Pack<T, N> packed) {
  *reinterpret_cast<Pack<T, N>*>(to) = packed;
}

}  // namespace rp
