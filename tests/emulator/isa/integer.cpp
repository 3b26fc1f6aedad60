// The vector unit's moves, bit operations and integer arithmetic.

#include <algorithm>
#include <limits>

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

using In = const Instruction&;

u64 u24(u32 value) { return value & 0xffffff; }
i64 i24(i32 value) { return bit_field(value, 0, 24); }

template <class T>
T saturate(i64 exact) {
  return std::clamp<i64>(exact, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

/// Each byte of `selectors` picks a byte of the two words, one of four sign bits, or a constant.
u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  const u64 bytes = u64{high} << 32 | low;
  u32 result = 0;
  for (int at = 0; at < 32; at += 8) {
    const u32 pick = selectors >> at & 0xff;
    const u32 byte = pick < 8 ? bytes >> 8 * pick : pick < 12 ? -(bytes >> (16 * (pick - 8) + 15) & 1) : -(pick > 12);
    result |= (byte & 0xff) << at;
  }
  return result;
}

u32 dot_bytes(u32 a, bool a_is_signed, u32 b, bool b_is_signed, u32 sum) {
  const auto byte = [](u32 word, bool is_signed, int at) -> u32 {
    return is_signed ? bit_field<i32>(word, at, 8) : bit_field(word, at, 8);
  };
  for (int at = 0; at < 32; at += 8) sum += byte(a, a_is_signed, at) * byte(b, b_is_signed, at);
  return sum;
}

void dot_mixed_bytes(Wave& wave, In in) {
  const Source<u32> a{wave, in, 1}, b{wave, in, 2}, c{wave, in, 3};
  write_each(wave, in,
             [&](int lane) { return dot_bytes(a[lane], has(in.neg_lo, 0), b[lane], has(in.neg_lo, 1), c[lane]); });
}

/// Operands: the result, the carry out, two sources, and perhaps the carry in.
template <int kSignOfA, int kSignOfB>
void add_with_carry(Wave& wave, In in) {
  const Source<u32> a{wave, in, 2}, b{wave, in, 3};
  const u64 carry_in = in.operands.size() > 4 ? wave.mask(in.operands[4]) : 0;
  u64 carry_out = 0;
  write_each(wave, in, [&](int lane) {
    const i64 carry = kSignOfA * kSignOfB * static_cast<i64>(carry_in >> lane & 1);
    const u64 exact = kSignOfA * i64{a[lane]} + kSignOfB * i64{b[lane]} + carry;
    carry_out |= (exact >> 32 & 1) << lane;
    return static_cast<u32>(exact);
  });
  wave.set_mask(in.operands[1], carry_out & wave.written_lanes(in));
}

template <class Narrow, class Wide>
void multiply_add_wide(Wave& wave, In in) {
  const Source<Narrow> a{wave, in, 2}, b{wave, in, 3};
  const Source<Wide> c{wave, in, 4};
  u64 bit_64 = 0;
  write_each(wave, in, [&](int lane) {
    const auto exact = static_cast<__int128_t>(Wide{a[lane]} * b[lane]) + c[lane];
    bit_64 |= static_cast<u64>(exact >> 64 & 1) << lane;
    return static_cast<u64>(exact);
  });
  wave.set_mask(in.operands[1], bit_64 & wave.exec());
}

template <class T>
void select(Wave& wave, In in) {
  const Source<T> a{wave, in, 1}, b{wave, in, 2};
  const u64 mask = wave.mask(in.operands[3]);
  write_each(wave, in, [&](int lane) {
    const T if_clear = a[lane], if_set = b[lane];
    return has(mask, lane) ? if_set : if_clear;
  });
}

/// A move whose source or destination is M0 registers further on.
void move_indexed(Wave& wave, In in, bool source, bool destination) {
  Instruction moved = in;
  for (const int at : {0, 1}) {
    int& index = moved.operands[at].index;
    if (at == 0 ? destination : source) index += static_cast<int>(wave.s[kM0]);
    // The compiler may compute an element that it then discards. The hardware reads v0 for it, and writes nothing.
    if (index < 0 || index >= kSpare) index = at == 0 ? kSpare : 0;
  }
  lanewise([](u32 a) { return a; })(wave, moved);
}

void move(Wave& wave, In in) {
  if (wave.index_mode != 0) return move_indexed(wave, in, has(wave.index_mode, 0), has(wave.index_mode, 3));
  lanewise([](u32 a) { return a; })(wave, in);
}

void swap(Wave& wave, In in) {
  Lanes<u32>&a = wave.v[in.operands[0].index], &b = wave.v[in.operands[1].index];
  for_each_lane(wave.exec(), [&](int lane) { std::swap(a[lane], b[lane]); });
}

template <class T>
void add_ordered(Table& table, std::string_view type) {
  using std::max, std::min;
  using U = std::make_unsigned_t<T>;
  add(table,
      {
          {"v_add_*", lanewise([](U a, U b) -> U { return a + b; })},
          {"v_sub_*", lanewise([](U a, U b) -> U { return a - b; })},
          {"v_subrev_*", lanewise([](U a, U b) -> U { return b - a; })},
          {"v_add_* clamp", lanewise([](T a, T b) { return saturate<T>(i64{a} + b); })},
          {"v_sub_* clamp", lanewise([](T a, T b) { return saturate<T>(i64{a} - b); })},
          {"v_subrev_* clamp", lanewise([](T a, T b) { return saturate<T>(i64{b} - a); })},
          {"v_min_*", lanewise([](T a, T b) { return min(a, b); })},
          {"v_max_*", lanewise([](T a, T b) { return max(a, b); })},
          {"v_min3_*", lanewise([](T a, T b, T c) { return min(min(a, b), c); })},
          {"v_max3_*", lanewise([](T a, T b, T c) { return max(max(a, b), c); })},
          {"v_minmax_*", lanewise([](T a, T b, T c) { return max(min(a, b), c); })},
          {"v_maxmin_*", lanewise([](T a, T b, T c) { return min(max(a, b), c); })},
          {"v_med3_*", lanewise([](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); })},
      },
      type);
}

template <class U>
void add_shifts(Table& table, std::string_view bits) {
  using I = std::make_signed_t<U>;
  constexpr u32 kBits = 8 * sizeof(U);
  add(table,
      {
          {"v_lshlrev_b*", lanewise([](u32 n, U a) -> U { return a << n % kBits; })},
          {"v_lshrrev_b*", lanewise([](u32 n, U a) -> U { return a >> n % kBits; })},
          {"v_ashrrev_i*", lanewise([](u32 n, I a) -> I { return a >> n % kBits; })},
          {"v_and_b*", lanewise([](U a, U b) -> U { return a & b; })},
          {"v_or_b*", lanewise([](U a, U b) -> U { return a | b; })},
          {"v_xor_b*", lanewise([](U a, U b) -> U { return a ^ b; })},
          {"v_not_b*", lanewise([](U a) -> U { return ~a; })},
      },
      bits);
}

}  // namespace

void add_integer(Table& table) {
  add_ordered<u16>(table, "u16");
  add_ordered<i16>(table, "i16");
  add_ordered<u32>(table, "u32");
  add_ordered<i32>(table, "i32");
  add_shifts<u16>(table, "16");
  add_shifts<u32>(table, "32");
  add_shifts<u64>(table, "64");
  add(table,
      {
          {"v_mov_b32, v_accvgpr_read_b32, v_accvgpr_write_b32, v_accvgpr_mov_b32", move},
          {"v_mov_b16", lanewise([](u16 a) { return a; })},
          {"v_mov_b64", lanewise([](u64 a) { return a; })},
          {"v_movrels_b32", [](Wave& wave, In in) { move_indexed(wave, in, true, false); }},
          {"v_movreld_b32", [](Wave& wave, In in) { move_indexed(wave, in, false, true); }},
          {"v_swap_b32", swap},
          {"v_cndmask_b32", select<u32>},
          {"v_cndmask_b16", select<u16>},

          {"v_xnor_b32", lanewise([](u32 a, u32 b) { return ~(a ^ b); })},
          {"v_or3_b32", lanewise([](u32 a, u32 b, u32 c) { return a | b | c; })},
          {"v_xor3_b32", lanewise([](u32 a, u32 b, u32 c) { return a ^ b ^ c; })},
          {"v_and_or_b32", lanewise([](u32 a, u32 b, u32 c) { return (a & b) | c; })},
          {"v_lshl_or_b32", lanewise([](u32 a, u32 n, u32 c) { return a << n % 32 | c; })},
          {"v_bfi_b32", lanewise([](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); })},
          {"v_bfe_u32", lanewise([](u32 a, u32 at, u32 width) { return bit_field(a, at, width % 32); })},
          {"v_bfe_i32", lanewise([](i32 a, u32 at, u32 width) { return bit_field(a, at, width % 32); })},
          {"v_bfm_b32", lanewise([](u32 width, u32 at) { return ((1U << width % 32) - 1) << at % 32; })},
          {"v_bfrev_b32", lanewise([](u32 a) { return reverse_bits(a); })},
          {"v_alignbit_b32", lanewise([](u32 a, u32 b, u32 n) -> u32 { return (u64{a} << 32 | b) >> n % 32; })},
          {"v_alignbyte_b32", lanewise([](u32 a, u32 b, u32 n) -> u32 { return (u64{a} << 32 | b) >> n % 4 * 8; })},
          {"v_perm_b32", lanewise([](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); })},
          {"v_bcnt_u32_b32", lanewise([](u32 a, u32 b) { return std::popcount(a) + b; })},
          {"v_ffbh_u32, v_clz_i32_u32", lanewise([](u32 a) { return leading_bits(a); })},
          {"v_ffbh_i32, v_cls_i32", lanewise([](i32 a) { return leading_bits(a); })},
          {"v_ffbl_b32, v_ctz_i32_b32", lanewise([](u32 a) { return trailing_zeros(a); })},

          {"v_add_co_u32, v_addc_co_u32", add_with_carry<1, 1>},
          {"v_sub_co_u32, v_subb_co_u32", add_with_carry<1, -1>},
          {"v_subrev_co_u32, v_subbrev_co_u32", add_with_carry<-1, 1>},
          {"v_add3_u32", lanewise([](u32 a, u32 b, u32 c) { return a + b + c; })},
          {"v_xad_u32", lanewise([](u32 a, u32 b, u32 c) { return (a ^ b) + c; })},
          {"v_sad_u32", lanewise([](u32 a, u32 b, u32 c) { return std::max(a, b) - std::min(a, b) + c; })},
          {"v_add_lshl_u32", lanewise([](u32 a, u32 b, u32 n) { return (a + b) << n % 32; })},
          {"v_lshl_add_u32", lanewise([](u32 a, u32 n, u32 c) { return (a << n % 32) + c; })},
          {"v_lshl_add_u64", lanewise([](u64 a, u32 n, u64 c) { return (a << n % 8) + c; })},

          {"v_mul_lo_u16", lanewise([](u16 a, u16 b) -> u16 { return u32{a} * b; })},
          {"v_mul_lo_u32", lanewise([](u32 a, u32 b) { return a * b; })},
          {"v_mul_hi_u32", lanewise([](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; })},
          {"v_mul_hi_i32", lanewise([](i32 a, i32 b) -> u32 { return i64{a} * b >> 32; })},
          {"v_mul_u32_u24", lanewise([](u32 a, u32 b) -> u32 { return u24(a) * u24(b); })},
          {"v_mul_i32_i24", lanewise([](i32 a, i32 b) -> u32 { return i24(a) * i24(b); })},
          {"v_mul_hi_u32_u24", lanewise([](u32 a, u32 b) -> u32 { return u24(a) * u24(b) >> 32; })},
          {"v_mul_hi_i32_i24", lanewise([](i32 a, i32 b) -> u32 { return i24(a) * i24(b) >> 32; })},
          {"v_mad_u32_u24", lanewise([](u32 a, u32 b, u32 c) -> u32 { return u24(a) * u24(b) + c; })},
          {"v_mad_i32_i24", lanewise([](i32 a, i32 b, u32 c) -> u32 { return i24(a) * i24(b) + c; })},
          {"v_mad_u16, v_mad_i16, v_mad_legacy_u16, v_mad_legacy_i16",
           lanewise([](u16 a, u16 b, u16 c) -> u16 { return u32{a} * b + c; })},
          {"v_mad_u32_u16", lanewise([](u16 a, u16 b, u32 c) { return u32{a} * b + c; })},
          {"v_mad_i32_i16", lanewise([](i16 a, i16 b, u32 c) { return a * b + c; })},
          {"v_mad_u64_u32", multiply_add_wide<u32, u64>},
          {"v_mad_i64_i32", multiply_add_wide<i32, i64>},
          {"v_dot4_i32_i8, v_dot4c_i32_i8",
           lanewise([](u32 a, u32 b, u32 c) { return dot_bytes(a, true, b, true, c); })},
          {"v_dot4_u32_u8", lanewise([](u32 a, u32 b, u32 c) { return dot_bytes(a, false, b, false, c); })},
          {"v_dot4_i32_iu8", dot_mixed_bytes},

          {"v_cvt_u32_u16", lanewise([](u16 a) -> u32 { return a; })},
          {"v_cvt_i32_i16", lanewise([](i16 a) -> i32 { return a; })},
          {"v_cvt_pk_u16_u32",
           lanewise([](u32 a, u32 b) { return to_bits(saturate<u16>(a)) | to_bits(saturate<u16>(b)) << 16; })},
          {"v_cvt_pk_i16_i32",
           lanewise([](i32 a, i32 b) { return to_bits(saturate<i16>(a)) | to_bits(saturate<i16>(b)) << 16; })},
      });
}

}  // namespace emulator
