// Floating-point arithmetic and conversions, in the mode that HIP's kernels use: round to nearest, with denormals.
// Where the hardware approximates to 1 ulp (exp, log, rcp, rsq, sqrt, sin, cos), the host's result stands in.

#include <cmath>
#include <limits>
#include <numbers>

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

/// The type in which the host computes with a T.
template <class T>
auto wide(T value) {
  return static_cast<std::conditional_t<sizeof(T) == 2, f32, T>>(value);
}

template <class T>
bool is_nan(T value) {
  return std::isnan(wide(value));
}

/// These prefer a number to NaN, and put -0 below +0.
template <class T>
T min_number(T a, T b) {
  return a == b ? from_bits<T>(to_bits(a) | to_bits(b)) : a < b || is_nan(b) ? a : b;
}

template <class T>
T max_number(T a, T b) {
  return a == b ? from_bits<T>(to_bits(a) & to_bits(b)) : a > b || is_nan(b) ? a : b;
}

template <class T>
T minimum(T a, T b) {
  return is_nan(a) ? a : is_nan(b) ? b : min_number(a, b);
}

template <class T>
T maximum(T a, T b) {
  return is_nan(a) ? a : is_nan(b) ? b : max_number(a, b);
}

template <class T>
T median(T a, T b, T c) {
  if (is_nan(a) || is_nan(b) || is_nan(c)) return min_number(min_number(a, b), c);
  return max_number(min_number(a, b), min_number(max_number(a, b), c));
}

template <class T>
T multiply_add(T a, T b, T c) {
  if constexpr (sizeof(T) == 2) {
    return static_cast<T>(static_cast<f64>(wide(a) * wide(b)) + wide(c));  // the product is exact
  } else {
    return std::fma(a, b, c);
  }
}

/// The float32 transcendental instructions flush denormals, whatever the mode.
template <class T>
T flushed(T value) {
  if constexpr (std::is_same_v<T, f32>) {
    if (std::abs(value) < std::numeric_limits<f32>::min()) return std::copysign(0.0F, value);
  }
  return value;
}

template <class T, class F>
Handler transcendental(F /*function*/) {
  return lanewise([](T a) { return flushed(static_cast<T>(F{}(wide(flushed(a))))); });
}

f64 radians(f64 turns) { return 2 * std::numbers::pi * std::remainder(turns, 1); }

template <class T>
T fraction(T a) {
  const auto part = static_cast<T>(wide(a) - std::floor(wide(a)));
  return wide(part) == 1 ? from_bits<T>(to_bits(part) - 1) : part;
}

template <class T>
int exponent(T a) {
  return std::isfinite(wide(a)) && wide(a) != 0 ? std::ilogb(wide(a)) + 1 : 0;
}

/// Truncates and saturates. NaN gives 0.
template <class Integer>
Integer to_integer(f64 value) {
  constexpr f64 kLow = std::numeric_limits<Integer>::min(), kHigh = std::numeric_limits<Integer>::max();
  return static_cast<Integer>(std::isnan(value) ? 0 : value < kLow ? kLow : value > kHigh ? kHigh : value);
}

u32 half_toward_zero(f32 value) {
  const auto nearest = static_cast<f16>(value);
  return to_bits(nearest) - (std::abs(wide(nearest)) > std::abs(value));
}

f32 dot_halves(u32 a, u32 b, f32 sum) {
  for (const int at : {0, 16}) sum = std::fma(wide(from_bits<f16>(a >> at)), wide(from_bits<f16>(b >> at)), sum);
  return sum;
}

/// div_scale, div_fmas and div_fixup occur only in the compiler's sequence for a correctly rounded quotient. So the
/// first scales nothing, and the last divides.
template <class T>
void add_division(Table& table, std::string_view type) {
  const Handler scale = [](Wave& wave, const Instruction& instruction) {
    const Source<T> a{wave, instruction, 2};
    write_each(wave, instruction, [&](int lane) { return a[lane]; });
    wave.set_mask(instruction.operands[1], 0);
  };
  add(table,
      {
          {"v_div_scale_*", scale},
          {"v_div_fmas_*", lanewise([](T a, T b, T c) { return multiply_add(a, b, c); })},
          {"v_div_fixup_*", lanewise([](T /*quotient*/, T divisor, T dividend) { return dividend / divisor; })},
      },
      type);
}

/// A float16 quotient comes from a float32 reciprocal, and only its special cases are replaced.
f16 fix_quotient(f16 quotient, f32 divisor, f32 dividend) {
  const f32 exact = dividend / divisor;
  return static_cast<f16>(std::isnormal(exact) ? std::copysign(wide(quotient), exact) : exact);
}

template <class T>
void add_arithmetic(Table& table, std::string_view type) {
  using Exponent = std::conditional_t<sizeof(T) == 2, i16, i32>;
  add(table,
      {
          {"v_add_*", lanewise([](T a, T b) -> T { return a + b; })},
          {"v_sub_*", lanewise([](T a, T b) -> T { return a - b; })},
          {"v_subrev_*", lanewise([](T a, T b) -> T { return b - a; })},
          {"v_mul_*", lanewise([](T a, T b) -> T { return a * b; })},
          {"v_fma_*, v_fmac_*, v_fmaak_*, v_fmamk_*", lanewise([](T a, T b, T c) { return multiply_add(a, b, c); })},
          {"v_min_*", lanewise([](T a, T b) { return min_number(a, b); })},
          {"v_max_*", lanewise([](T a, T b) { return max_number(a, b); })},
          {"v_minimum_*", lanewise([](T a, T b) { return minimum(a, b); })},
          {"v_maximum_*", lanewise([](T a, T b) { return maximum(a, b); })},
          {"v_floor_*", lanewise([](T a) -> T { return std::floor(wide(a)); })},
          {"v_ceil_*", lanewise([](T a) -> T { return std::ceil(wide(a)); })},
          {"v_trunc_*", lanewise([](T a) -> T { return std::trunc(wide(a)); })},
          {"v_rndne_*", lanewise([](T a) -> T { return std::nearbyint(wide(a)); })},
          {"v_fract_*", lanewise([](T a) { return fraction(a); })},
          {"v_ldexp_*", lanewise([](T a, Exponent n) -> T { return std::ldexp(wide(a), n); })},
          {"v_frexp_mant_*", lanewise([](T a) -> T { return std::ldexp(wide(a), -exponent(a)); })},
          {"v_frexp_exp_i32_*, v_frexp_exp_i16_*", lanewise([](T a) -> Exponent { return exponent(a); })},
          {"v_rcp_*, v_rcp_iflag_*", transcendental<T>([](auto a) { return 1 / a; })},
          {"v_sqrt_*", transcendental<T>([](auto a) { return std::sqrt(a); })},
          {"v_rsq_*", transcendental<T>([](f64 a) { return 1 / std::sqrt(a); })},
      },
      type);
  if constexpr (sizeof(T) < 8) {
    add(table,
        {
            {"v_min3_*", lanewise([](T a, T b, T c) { return min_number(min_number(a, b), c); })},
            {"v_max3_*", lanewise([](T a, T b, T c) { return max_number(max_number(a, b), c); })},
            {"v_minmax_*", lanewise([](T a, T b, T c) { return max_number(min_number(a, b), c); })},
            {"v_maxmin_*", lanewise([](T a, T b, T c) { return min_number(max_number(a, b), c); })},
            {"v_minimum3_*", lanewise([](T a, T b, T c) { return minimum(minimum(a, b), c); })},
            {"v_maximum3_*", lanewise([](T a, T b, T c) { return maximum(maximum(a, b), c); })},
            {"v_med3_*", lanewise([](T a, T b, T c) { return median(a, b, c); })},
            {"v_exp_*", transcendental<T>([](f32 a) { return std::exp2(a); })},
            {"v_log_*", transcendental<T>([](f32 a) { return std::log2(a); })},
            {"v_sin_*", lanewise([](T a) -> T { return std::sin(radians(a)); })},
            {"v_cos_*", lanewise([](T a) -> T { return std::cos(radians(a)); })},
        },
        type);
  }
}

template <class To, class From>
Handler conversion() {
  return lanewise([](From a) {
    if constexpr (kIsFloat<To>) {
      return static_cast<To>(a);
    } else {
      return to_integer<To>(wide(a));
    }
  });
}

}  // namespace

void add_floating(Table& table) {
  add_arithmetic<f16>(table, "f16");
  add_arithmetic<f32>(table, "f32");
  add_arithmetic<f64>(table, "f64");
  add_division<f32>(table, "f32");
  add_division<f64>(table, "f64");
  add(table,
      {
          {"v_div_fixup_f16", lanewise([](f16 a, f16 b, f16 c) { return fix_quotient(a, b, c); })},
          {"v_fma_mix_f32", lanewise([](f32 a, f32 b, f32 c) { return std::fma(a, b, c); })},
          {"v_fma_mixlo_f16, v_fma_mixhi_f16", lanewise([](f32 a, f32 b, f32 c) -> f16 { return std::fma(a, b, c); })},
          {"v_mad_f32, v_mac_f32, v_madak_f32, v_madmk_f32",
           lanewise([](f32 a, f32 b, f32 c) { return flushed(flushed(flushed(a) * flushed(b)) + flushed(c)); })},
          {"v_dot2_f32_f16, v_dot2c_f32_f16, v_dot2acc_f32_f16",
           lanewise([](u32 a, u32 b, f32 c) { return dot_halves(a, b, c); })},
          {"v_pack_b32_f16", lanewise([](f16 a, f16 b) { return to_bits(a) | to_bits(b) << 16; })},

          {"v_cvt_f16_f32", conversion<f16, f32>()},
          {"v_cvt_f16_i16", conversion<f16, i16>()},
          {"v_cvt_f16_u16", conversion<f16, u16>()},
          {"v_cvt_f32_f16", conversion<f32, f16>()},
          {"v_cvt_f32_f64", conversion<f32, f64>()},
          {"v_cvt_f32_i32", conversion<f32, i32>()},
          {"v_cvt_f32_u32", conversion<f32, u32>()},
          {"v_cvt_f64_f32", conversion<f64, f32>()},
          {"v_cvt_f64_i32", conversion<f64, i32>()},
          {"v_cvt_f64_u32", conversion<f64, u32>()},
          {"v_cvt_i16_f16", conversion<i16, f16>()},
          {"v_cvt_u16_f16", conversion<u16, f16>()},
          {"v_cvt_i32_f32", conversion<i32, f32>()},
          {"v_cvt_u32_f32", conversion<u32, f32>()},
          {"v_cvt_i32_f64", conversion<i32, f64>()},
          {"v_cvt_u32_f64", conversion<u32, f64>()},
          {"v_cvt_hi_f32_f16", lanewise([](u32 a) -> f32 { return from_bits<f16>(a >> 16); })},
          {"v_cvt_f32_ubyte0", lanewise([](u32 a) -> f32 { return a & 0xff; })},
          {"v_cvt_f32_ubyte1", lanewise([](u32 a) -> f32 { return a >> 8 & 0xff; })},
          {"v_cvt_f32_ubyte2", lanewise([](u32 a) -> f32 { return a >> 16 & 0xff; })},
          {"v_cvt_f32_ubyte3", lanewise([](u32 a) -> f32 { return a >> 24; })},
          {"v_cvt_flr_i32_f32, v_cvt_floor_i32_f32", lanewise([](f32 a) { return to_integer<i32>(std::floor(a)); })},
          {"v_cvt_pkrtz_f16_f32",
           lanewise([](f32 a, f32 b) { return half_toward_zero(a) | half_toward_zero(b) << 16; })},
      });
}

}  // namespace emulator
