// MFMA and WMMA: D = A * B + C, with A[i][k], B[k][j] and C[i][j] spread over a wave. Products are added in the order
// of k, each with one rounding. The hardware's order and inner precision for 16-bit operands are not documented.

#include <cmath>

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

enum class Type : u8 { f32, xf32, f16, bf16, i8, iu8 };

/// Lanes hold a column of C, a row of A or a column of B, in groups of `side` lanes.
struct Place {
  int group;
  int element;
};

Place place_of_k(Family family, int side, int depth, int k) {
  if (family == Family::rdna3) return {0, k};
  if (family == Family::rdna4) return {k / 4 % 2, k / 8 * 4 + k % 4};
  const int each = depth * side / 64;
  return {k / each, k % each};
}

Place place_of_row(Family family, int side, int i) {
  if (family == Family::rdna3) return {i % 2, i / 2};
  if (family == Family::rdna4) return {i / 8, i % 8};
  const int groups = 64 / side;
  return {i / 4 % groups, i / (4 * groups) * 4 + i % 4};
}

template <Type kType>
auto element(const Wave& wave, int first, int lane, int index, bool is_signed) {
  constexpr int kBits = kType <= Type::xf32 ? 32 : kType <= Type::bf16 ? 16 : 8;
  const u32 bits = wave.v[first + index * kBits / 32][lane] >> index * kBits % 32;
  if constexpr (kType == Type::f32) return from_bits<f32>(bits);
  if constexpr (kType == Type::xf32) return from_bits<f32>(bits & 0xffffe000);  // truncated to 10 bits of mantissa
  if constexpr (kType == Type::f16) return static_cast<f32>(from_bits<f16>(bits));
  if constexpr (kType == Type::bf16) return from_bits<f32>(bits << 16);
  if constexpr (kBits == 8) return is_signed ? static_cast<u32>(bit_field<i32>(bits, 0, 8)) : bits & 0xff;
}

f32 multiply_add(f32 a, f32 b, f32 c) { return std::fma(a, b, c); }
u32 multiply_add(u32 a, u32 b, u32 c) { return a * b + c; }

void check(const Wave& wave, const Instruction& instruction) {
  // The hardware ignores the execution mask here, so it would overwrite the registers of inactive lanes.
  if (wave.exec() != wave.all_lanes())
    throw Fault{"a matrix instruction with inactive lanes (mask {:#x})", wave.exec()};
  if (chip().family != Family::rdna3) return;
  for (const Operand& operand : {instruction.operands[1], instruction.operands[2]}) {
    for (const Lanes<u32>& lanes : std::span{wave.v}.subspan(operand.index, operand.count)) {
      if (!std::equal(&lanes[0], &lanes[16], &lanes[16])) throw Fault{"WMMA with half-waves that differ in A or B"};
    }
  }
}

template <Type kType, int kSide, int kDepth>
void multiply(Wave& wave, const Instruction& instruction) {
  using T = decltype(element<kType>(wave, 0, 0, 0, false));
  const Family family = chip().family;
  check(wave, instruction);

  T factors[2][kDepth][kSide];
  for (const int which : {0, 1}) {
    const int first = instruction.operands[1 + which].index;
    const bool is_signed = kType == Type::i8 || has(instruction.neg_lo, which);
    for (int k = 0; k < kDepth; ++k) {
      const Place place = place_of_k(family, kSide, kDepth, k);
      for (int n = 0; n < kSide; ++n) {
        factors[which][k][n] = element<kType>(wave, first, place.group * kSide + n, place.element, is_signed);
      }
    }
  }

  const Operand& c = instruction.operands[3];
  T sums[kSide][kSide];
  for (int i = 0; i < kSide; ++i) {
    const Place place = place_of_row(family, kSide, i);
    for (int j = 0; j < kSide; ++j) {
      const bool in_registers = c.kind == Operand::vector;
      sums[i][j] = from_bits<T>(in_registers ? wave.v[c.index + place.element][place.group * kSide + j] : c.as_32);
    }
    for (int k = 0; k < kDepth; ++k) {
      for (int j = 0; j < kSide; ++j) sums[i][j] = multiply_add(factors[0][k][i], factors[1][k][j], sums[i][j]);
    }
  }
  for (int i = 0; i < kSide; ++i) {
    const Place place = place_of_row(family, kSide, i);
    Lanes<u32>& d = wave.v[instruction.operands[0].index + place.element];
    for (int j = 0; j < kSide; ++j) d[place.group * kSide + j] = to_bits(sums[i][j]);
  }
}

}  // namespace

void add_matrix(Table& table) {
  // gfx942's name, then gfx90a's.
  add(table, {
                 {"v_mfma_f32_16x16x4_f32, v_mfma_f32_16x16x4f32", multiply<Type::f32, 16, 4>},
                 {"v_mfma_f32_32x32x2_f32, v_mfma_f32_32x32x2f32", multiply<Type::f32, 32, 2>},
                 {"v_mfma_f32_16x16x8_xf32", multiply<Type::xf32, 16, 8>},
                 {"v_mfma_f32_32x32x4_xf32", multiply<Type::xf32, 32, 4>},
                 {"v_mfma_f32_16x16x16_f16, v_mfma_f32_16x16x16f16", multiply<Type::f16, 16, 16>},
                 {"v_mfma_f32_32x32x8_f16, v_mfma_f32_32x32x8f16", multiply<Type::f16, 32, 8>},
                 {"v_mfma_f32_16x16x16_bf16, v_mfma_f32_16x16x16bf16_1k", multiply<Type::bf16, 16, 16>},
                 {"v_mfma_f32_32x32x8_bf16, v_mfma_f32_32x32x8bf16_1k", multiply<Type::bf16, 32, 8>},
                 {"v_mfma_i32_16x16x32_i8", multiply<Type::i8, 16, 32>},
                 {"v_mfma_i32_16x16x16i8", multiply<Type::i8, 16, 16>},
                 {"v_wmma_f32_16x16x16_f16", multiply<Type::f16, 16, 16>},
                 {"v_wmma_f32_16x16x16_bf16", multiply<Type::bf16, 16, 16>},
                 {"v_wmma_i32_16x16x16_iu8", multiply<Type::iu8, 16, 16>},
             });
}

}  // namespace emulator
