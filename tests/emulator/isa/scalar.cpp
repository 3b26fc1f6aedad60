// The scalar unit's integer instructions.

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

template <class F, class R, class... Sources, class... Leading>
R evaluate(Wave& wave, const Instruction& instruction, R (*)(Sources...), Leading&... leading) {
  const R result = [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return F{}(leading..., wave.scalar<Sources>(instruction.operands.at(kIndex + 1))...);
  }(std::index_sequence_for<Sources...>{});
  wave.set_scalar(instruction.operands[0], to_bits(result), 8 * sizeof(R));
  return result;
}

/// Leaves SCC alone.
template <class F>
Handler plain(F /*function*/) {
  return [](Wave& wave, const Instruction& instruction) { evaluate<F>(wave, instruction, +F{}); };
}

/// Sets SCC if the result is not zero.
template <class F>
Handler testing(F /*function*/) {
  return [](Wave& wave, const Instruction& instruction) { wave.scc = evaluate<F>(wave, instruction, +F{}) != 0; };
}

template <class R, class... Sources>
constexpr auto without_scc(R (*)(bool&, Sources...)) -> R (*)(Sources...) {
  return nullptr;
}

/// Gets SCC as its first argument.
template <class F>
Handler with_scc(F /*function*/) {
  return
      [](Wave& wave, const Instruction& instruction) { evaluate<F>(wave, instruction, without_scc(+F{}), wave.scc); };
}

/// Narrows an exact result, and sets SCC if it does not fit.
template <class T>
T overflowing(bool& scc, i64 exact) {
  scc = !std::in_range<T>(exact);
  return static_cast<T>(exact);
}

template <class U, class I>
void add_width(Table& table, std::string_view bits) {
  constexpr u32 kBits = 8 * sizeof(U);
  add(table,
      {
          {"s_mov_b*", plain([](U a) { return a; })},
          {"s_cselect_b*, s_cmov_b*", with_scc([](bool& scc, U a, U b) { return scc ? a : b; })},
          {"s_not_b*", testing([](U a) { return ~a; })},
          {"s_and_b*", testing([](U a, U b) { return a & b; })},
          {"s_or_b*", testing([](U a, U b) { return a | b; })},
          {"s_xor_b*", testing([](U a, U b) { return a ^ b; })},
          {"s_andn2_b*", testing([](U a, U b) { return a & ~b; })},
          {"s_orn2_b*", testing([](U a, U b) { return a | ~b; })},
          {"s_nand_b*", testing([](U a, U b) { return ~(a & b); })},
          {"s_nor_b*", testing([](U a, U b) { return ~(a | b); })},
          {"s_xnor_b*", testing([](U a, U b) { return ~(a ^ b); })},
          {"s_lshl_b*", testing([](U a, u32 n) { return a << n % kBits; })},
          {"s_lshr_b*", testing([](U a, u32 n) { return a >> n % kBits; })},
          {"s_ashr_i*", testing([](I a, u32 n) { return a >> n % kBits; })},
          {"s_bfe_u*", testing([](U a, u32 field) { return bit_field(a, field, field >> 16 & 127); })},
          {"s_bfe_i*", testing([](I a, u32 field) { return bit_field(a, field, field >> 16 & 127); })},
          {"s_bfm_b*", plain([](u32 width, u32 at) { return ((U{1} << width % kBits) - 1) << at % kBits; })},
          {"s_brev_b*", plain([](U a) { return reverse_bits(a); })},
          {"s_bitset0_b*", plain([](u32 bit, U old) { return old & ~(U{1} << bit % kBits); })},
          {"s_bitset1_b*", plain([](u32 bit, U old) { return old | U{1} << bit % kBits; })},
          {"s_bcnt0_i32_b*", testing([](U a) { return std::popcount(~a); })},
          {"s_bcnt1_i32_b*", testing([](U a) { return std::popcount(a); })},
          {"s_ff1_i32_b*, s_ctz_i32_b*", plain([](U a) { return trailing_zeros(a); })},
          {"s_flbit_i32_b*, s_clz_i32_u*", plain([](U a) { return leading_bits(a); })},
      },
      bits);
}

}  // namespace

void add_scalar(Table& table) {
  add_width<u32, i32>(table, "32");
  add_width<u64, i64>(table, "64");
  add(table,
      {
          {"s_movk_i32, s_sext_i32_i16", plain([](u32 a) -> i32 { return static_cast<i16>(a); })},
          {"s_sext_i32_i8", plain([](i32 a) { return bit_field(a, 0, 8); })},
          {"s_cmovk_i32", with_scc([](bool& scc, i16 a, i32 old) -> i32 { return scc ? a : old; })},
          {"s_add_u32", with_scc([](bool& scc, u32 a, u32 b) { return overflowing<u32>(scc, i64{a} + b); })},
          {"s_sub_u32", with_scc([](bool& scc, u32 a, u32 b) { return overflowing<u32>(scc, i64{a} - b); })},
          {"s_addc_u32", with_scc([](bool& scc, u32 a, u32 b) { return overflowing<u32>(scc, i64{a} + b + scc); })},
          {"s_subb_u32", with_scc([](bool& scc, u32 a, u32 b) { return overflowing<u32>(scc, i64{a} - b - scc); })},
          {"s_add_i32", with_scc([](bool& scc, i32 a, i32 b) { return overflowing<i32>(scc, i64{a} + b); })},
          {"s_sub_i32", with_scc([](bool& scc, i32 a, i32 b) { return overflowing<i32>(scc, i64{a} - b); })},
          {"s_addk_i32", with_scc([](bool& scc, i16 a, i32 b) { return overflowing<i32>(scc, i64{a} + b); })},
          {"s_lshl1_add_u32", with_scc([](bool& scc, u32 a, u32 b) { return overflowing<u32>(scc, i64{a} * 2 + b); })},
          {"s_lshl2_add_u32", with_scc([](bool& scc, u32 a, u32 b) { return overflowing<u32>(scc, i64{a} * 4 + b); })},
          {"s_lshl3_add_u32", with_scc([](bool& scc, u32 a, u32 b) { return overflowing<u32>(scc, i64{a} * 8 + b); })},
          {"s_lshl4_add_u32", with_scc([](bool& scc, u32 a, u32 b) { return overflowing<u32>(scc, i64{a} * 16 + b); })},
          {"s_add_u64", plain([](u64 a, u64 b) { return a + b; })},
          {"s_sub_u64", plain([](u64 a, u64 b) { return a - b; })},
          {"s_mul_u64", plain([](u64 a, u64 b) { return a * b; })},
          {"s_mul_i32", plain([](u32 a, u32 b) { return a * b; })},
          {"s_mulk_i32", plain([](i16 a, u32 b) { return a * b; })},
          {"s_mul_hi_u32", plain([](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; })},
          {"s_mul_hi_i32", plain([](i32 a, i32 b) -> i32 { return i64{a} * b >> 32; })},
          {"s_min_u32", with_scc([](bool& scc, u32 a, u32 b) { return scc = a < b, scc ? a : b; })},
          {"s_min_i32", with_scc([](bool& scc, i32 a, i32 b) { return scc = a < b, scc ? a : b; })},
          {"s_max_u32", with_scc([](bool& scc, u32 a, u32 b) { return scc = a > b, scc ? a : b; })},
          {"s_max_i32", with_scc([](bool& scc, i32 a, i32 b) { return scc = a > b, scc ? a : b; })},
          {"s_abs_i32", testing([](i32 a) -> u32 { return std::abs(i64{a}); })},
          {"s_absdiff_i32", testing([](u32 a, u32 b) -> u32 { return std::abs(i64{static_cast<i32>(a - b)}); })},
          {"s_flbit_i32, s_cls_i32", plain([](i32 a) { return leading_bits(a); })},
          {"s_flbit_i32_i64, s_cls_i32_i64", plain([](i64 a) { return leading_bits(a); })},
          {"s_pack_ll_b32_b16", plain([](u32 a, u32 b) { return (a & 0xffff) | b << 16; })},
          {"s_pack_lh_b32_b16", plain([](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); })},
          {"s_pack_hl_b32_b16", plain([](u32 a, u32 b) { return a >> 16 | b << 16; })},
          {"s_pack_hh_b32_b16", plain([](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); })},
      });
}

}  // namespace emulator
