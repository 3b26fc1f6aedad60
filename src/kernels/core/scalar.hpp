#pragma once

#include "kernels/core/storage.hpp"

// The IR's element functions, under the IR's names, and index arithmetic.
namespace rp {

template <class T>
struct Traits {
  static constexpr bool kIsBool = static_cast<T>(2) == static_cast<T>(1);
  static constexpr bool kIsFloat = !kIsBool && static_cast<T>(0.5f) != static_cast<T>(0);
  static constexpr bool kIsSigned = static_cast<T>(-1) < static_cast<T>(0);
};

/// An unsigned type in which T's sums and products wrap around, where signed overflow would be undefined.
template <class T, int kBytes = Traits<T>::kIsFloat ? 0 : sizeof(T)>
struct Wrapping {
  using Type = unsigned;
};
template <class T>
struct Wrapping<T, 8> {
  using Type = unsigned long long;
};
template <class T>
struct Wrapping<T, 0> {
  using Type = T;
};
template <class T>
using Wrap = typename Wrapping<T>::Type;

/// A constant from the bits of its wide type.
template <class T>
RP_DEVICE T literal(long long bits) {
  if constexpr (!Traits<T>::kIsFloat) {
    return static_cast<T>(bits);
  } else if constexpr (sizeof(T) == 4) {
    return bit_cast<T>(static_cast<int>(bits));
  } else {
    return bit_cast<T>(bits);
  }
}

template <class To, class From>
RP_DEVICE Wide<To> cast(From x) {
  if constexpr (sizeof(To) != sizeof(Wide<To>)) {
    return widen(narrow<To>(static_cast<float>(x)));
  } else if constexpr (Traits<From>::kIsFloat && !Traits<To>::kIsFloat && !Traits<To>::kIsBool) {
    constexpr auto kHighest = static_cast<To>(~0ull >> (64 - 8 * sizeof(To) + Traits<To>::kIsSigned));
    constexpr auto kLowest = static_cast<To>(~kHighest);
    if (x >= static_cast<From>(kHighest)) return kHighest;
    if (x <= static_cast<From>(kLowest)) return kLowest;
    return x == x ? static_cast<To>(x) : To{};
  } else {
    return static_cast<To>(x);
  }
}

#if defined(__CUDA_ARCH__)
// The instruction saturates, and gives 0 for NaN.
template <>
RP_DEVICE Int8 cast<Int8, float>(float x) {
  int code;
  asm("cvt.rzi.s8.f32 %0, %1;" : "=r"(code) : "f"(x));
  return static_cast<Int8>(code);
}
template <>
RP_DEVICE UInt8 cast<UInt8, float>(float x) {
  unsigned code;
  asm("cvt.rzi.u8.f32 %0, %1;" : "=r"(code) : "f"(x));
  return static_cast<UInt8>(code);
}
#endif

#define RP_FLOAT_FUNCTION(name, c_name)                    \
  RP_DEVICE float name(float x) { return ::c_name##f(x); } \
  RP_DEVICE double name(double x) { return ::c_name(x); }
RP_FLOAT_FUNCTION(abs, fabs)
RP_FLOAT_FUNCTION(floor, floor)
RP_FLOAT_FUNCTION(ceil, ceil)
RP_FLOAT_FUNCTION(round, rint)
RP_FLOAT_FUNCTION(sqrt, sqrt)
RP_FLOAT_FUNCTION(exp, exp)
RP_FLOAT_FUNCTION(expm1, expm1)
RP_FLOAT_FUNCTION(log, log)
RP_FLOAT_FUNCTION(log1p, log1p)
RP_FLOAT_FUNCTION(erf, erf)
RP_FLOAT_FUNCTION(asin, asin)
RP_FLOAT_FUNCTION(acos, acos)
RP_FLOAT_FUNCTION(atan, atan)
RP_FLOAT_FUNCTION(sinh, sinh)
RP_FLOAT_FUNCTION(cosh, cosh)
RP_FLOAT_FUNCTION(tanh, tanh)
RP_FLOAT_FUNCTION(asinh, asinh)
RP_FLOAT_FUNCTION(acosh, acosh)
RP_FLOAT_FUNCTION(atanh, atanh)

#define RP_UNARY(name, ...)             \
  template <class T>                    \
  RP_DEVICE T name(T x) {               \
    return static_cast<T>(__VA_ARGS__); \
  }
RP_UNARY(neg, -Wrap<T>(x))
RP_UNARY(abs, x < T{} ? neg(x) : x)
RP_UNARY(sign, x > T{} ? T(1) : x < T{} ? T(-1) : x)
RP_UNARY(bit_not, ~x)
RP_DEVICE bool bit_not(bool x) { return !x; }

template <class T>
RP_DEVICE bool is_nan(T x) {
  return x != x;
}

#define RP_BINARY(name, ...)            \
  template <class T>                    \
  RP_DEVICE T name(T a, T b) {          \
    return static_cast<T>(__VA_ARGS__); \
  }
RP_BINARY(add, Wrap<T>(a) + Wrap<T>(b))
RP_BINARY(sub, Wrap<T>(a) - Wrap<T>(b))
RP_BINARY(mul, Wrap<T>(a) * Wrap<T>(b))
// Dividing the lowest integer by -1 traps on a CPU.
RP_BINARY(div, b == 0 ? T{} : Traits<T>::kIsSigned && b == T(-1) ? neg(a) : a / b)
RP_BINARY(rem, b == 0 || (Traits<T>::kIsSigned && b == T(-1)) ? 0 : a % b)
RP_BINARY(min, a < b || is_nan(a) ? a : b)
RP_BINARY(max, a > b || is_nan(a) ? a : b)
RP_BINARY(bit_and, a& b)
RP_BINARY(bit_or, a | b)
RP_BINARY(bit_xor, a ^ b)
RP_BINARY(shift_left, b < 8 * sizeof(T) ? Wrap<T>(a) << b : 0)
RP_BINARY(shift_right, b < 8 * sizeof(T) ? a >> b : 0)

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
// A min or max that propagates NaN, in one instruction in place of three.
RP_DEVICE float min(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
RP_DEVICE float max(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

/// The larger of two integers from a tensor, or the smaller. On sm_90, CUDA 13.0 gave wrong results for a chain of
/// maxima with a negated operand, so there the choice is made with a mask, which its assembler does not take for a
/// maximum.
template <bool kLarger, class T>
RP_DEVICE T extreme(T a, T b) {
#if defined(__CUDA_ARCH__)
  if constexpr (sizeof(T) <= 4) {
    const int x = static_cast<int>(kLarger ? a : b);
    const int y = static_cast<int>(kLarger ? b : a);
    int takes_a;
    if constexpr (Traits<T>::kIsSigned) {
      asm("set.gt.s32.s32 %0, %1, %2;" : "=r"(takes_a) : "r"(x), "r"(y));
    } else {
      asm("set.gt.s32.u32 %0, %1, %2;" : "=r"(takes_a) : "r"(x), "r"(y));
    }
    // Not lop3 as assembly: with constant operands, that crashes the same assembler.
    return static_cast<T>((takes_a & static_cast<int>(a)) | (~takes_a & static_cast<int>(b)));
  }
#endif
  return kLarger ? max(a, b) : min(a, b);
}

// Kernels are compiled with floating-point contraction off, so every FMA is explicit.
RP_DEVICE float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
RP_DEVICE double fma(double a, double b, double c) { return ::fma(a, b, c); }
RP_BINARY(fused_mul, a* b)

template <class T>
RP_DEVICE T pow_half(T x) {
  return abs(x == static_cast<T>(-bit_cast<float>(0x7f800000u)) ? x : sqrt(x));
}

RP_DEVICE float atan2(float y, float x) { return ::atan2f(y, x); }
RP_DEVICE double atan2(double y, double x) { return ::atan2(y, x); }
RP_DEVICE float div(float a, float b) { return a / b; }
RP_DEVICE double div(double a, double b) { return a / b; }

/// cast<Code>(round(x / scale) + zero), bit for bit, without the branch of a division. `reciprocal` is 1 / scale, and
/// `zero` a small integer.
template <class Code>
RP_DEVICE Code quantise(float x, float scale, float reciprocal, float zero) {
  // This test folds away for a constant, and is made once for all the elements of one scale.
  if (!(scale > 0x1p-60f && scale < 0x1p60f)) return cast<Code>(round(x / scale) + zero);
  // One step of refinement rounds the quotient correctly (Brisebarre, Muller and Raina). It would make NaN of infinity.
  const float first = x * reciprocal;
  const float quotient = abs(first) < 1024 ? fma(fma(-first, scale, x), reciprocal, first) : first;
  // Sums this large are whole numbers. GPUs add four times as fast as they round.
  constexpr float kWhole = 0x1.8p23f;
  return cast<Code>((quotient + kWhole) - (kWhole - zero));
}

RP_DEVICE float rem(float a, float b) { return ::fmodf(a, b); }
RP_DEVICE double rem(double a, double b) { return ::fmod(a, b); }
RP_DEVICE float pow(float a, float b) { return ::powf(a, b); }
RP_DEVICE double pow(double a, double b) { return ::pow(a, b); }

template <class T>
RP_DEVICE T pow(T base, T exponent) {
  if (exponent < T{}) return base == 1 || base == T(-1) ? (exponent % 2 != 0 ? base : T(1)) : T{};
  T result = 1;
  for (; exponent != 0; exponent /= 2, base = mul(base, base)) {
    if (exponent % 2 != 0) result = mul(result, base);
  }
  return result;
}

template <class T>
RP_DEVICE bool equal(T a, T b) {
  return a == b;
}
template <class T>
RP_DEVICE bool less(T a, T b) {
  return a < b;
}
template <class T>
RP_DEVICE bool less_equal(T a, T b) {
  return a <= b;
}
template <class T>
RP_DEVICE T select(bool first, T a, T b) {
  return first ? a : b;
}

// Positions that are used are never negative, and unsigned division is cheaper.
template <class Index>
RP_DEVICE Index quotient(Index x, Index divisor) {
  return static_cast<Index>(Wrap<Index>(x) / Wrap<Index>(divisor));
}
template <class Index>
RP_DEVICE Index remainder(Index x, Index divisor) {
  return static_cast<Index>(Wrap<Index>(x) % Wrap<Index>(divisor));
}

/// A divisor that is known only at run time, with the multiplier and shift that the host has computed for it. GPUs have
/// no instruction for integer division.
struct Divisor {
  int value;
  int multiplier;
  int shift;

  RP_DEVICE operator int() const { return value; }
};

template <class Index>
RP_DEVICE Index quotient(Index x, Divisor divisor) {
  if constexpr (sizeof(Index) > 4) {
    return quotient<Index>(x, divisor.value);
  } else {
    // The sum cannot overflow, since x is below 2^31.
    const auto low = static_cast<unsigned>(x);
    const auto high = static_cast<unsigned>(static_cast<UInt64>(low) * static_cast<unsigned>(divisor.multiplier) >> 32);
    return static_cast<Index>((high + low) >> divisor.shift);
  }
}
template <class Index>
RP_DEVICE Index remainder(Index x, Divisor divisor) {
  return static_cast<Index>(Wrap<Index>(x) - Wrap<Index>(quotient<Index>(x, divisor)) * Wrap<Index>(divisor.value));
}

RP_DEVICE Int64 join_words(int low, int high) {
  return static_cast<Int64>(static_cast<UInt64>(high) << 32 | static_cast<unsigned>(low));
}

template <class Index>
RP_DEVICE bool within(Index x, Index extent) {
  return Wrap<Index>(x) < Wrap<Index>(extent);
}

/// `x` if it is in range, else 0. An unused position must still not overflow in later arithmetic.
template <class Index>
RP_DEVICE Index confined(Index x, Index extent) {
  return within(x, extent) ? x : 0;
}

/// A gather's index. One that is out of range reads element 0.
template <class Index>
RP_DEVICE Index wrapped(long long index, Index extent) {
  if (index < 0) index += extent;
  return within<long long>(index, extent) ? static_cast<Index>(index) : 0;
}

/// The same, and reports `fault` for an index out of range if the element is `wanted`.
template <class Index>
RP_DEVICE Index checked(long long index, Index extent, bool wanted, int* status, int fault) {
  if (wanted && !within<long long>(index < 0 ? index + extent : index, extent)) *status = fault;
  return wrapped(index, extent);
}

}  // namespace rp
