#pragma once

#include "wave.hpp"

// The posed chip's matrix instructions, with that chip's lane layout. A layout says which element of A
// (row, k), B (column, k) and the sums (row, column) lies at index `i` of a lane's operand.
namespace __reprise {

struct Place {
  int first, second;
};

struct Cdna {
  static constexpr int kA = 4, kB = 4, kSums = 4;
  static Place a(int lane, int i) { return {lane % 16, lane / 16 * 4 + i}; }
  static Place b(int lane, int i) { return a(lane, i); }
  static Place sum(int lane, int i) { return {lane / 16 * 4 + i, lane % 16}; }
};

struct Rdna3 {
  static constexpr int kA = 16, kB = 16, kSums = 8;
  static Place a(int lane, int i) { return {lane % 16, i}; }
  static Place b(int lane, int i) { return a(lane, i); }
  static Place sum(int lane, int i) { return {2 * i + lane / 16, lane % 16}; }
};

struct Rdna4 {
  static constexpr int kA = 8, kB = 8, kSums = 8;
  static Place a(int lane, int i) { return {lane % 16, i / 4 * 8 + lane / 16 * 4 + i % 4}; }
  static Place b(int lane, int i) { return a(lane, i); }
  static Place sum(int lane, int i) { return {lane / 16 * 8 + i, lane % 16}; }
};

struct M16N8K16 {
  static constexpr int kA = 8, kB = 4, kSums = 4;
  static Place a(int lane, int i) { return {lane / 4 + i / 2 % 2 * 8, lane % 4 * 2 + i % 2 + i / 4 * 8}; }
  static Place b(int lane, int i) { return {lane / 4, lane % 4 * 2 + i % 2 + i / 2 * 8}; }
  static Place sum(int lane, int i) { return {lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2}; }
};

struct M16N8K8 {
  static constexpr int kA = 4, kB = 2, kSums = 4;
  static Place a(int lane, int i) { return {lane / 4 + i % 2 * 8, lane % 4 + i / 2 * 4}; }
  static Place b(int lane, int i) { return {lane / 4, lane % 4 + i * 4}; }
  static Place sum(int lane, int i) { return M16N8K16::sum(lane, i); }
};

enum class Format { f16, bf16, tf32 };

template <Format kFormat>
__forceinline__ float widen(unsigned bits) {
  return bits_as<float>(bits & ~0x1fffU);
}

template <Format kFormat>
__forceinline__ float widen(unsigned short bits) {
  if constexpr (kFormat == Format::f16) return static_cast<float>(bits_as<_Float16>(bits));
  return bits_as<float>(static_cast<unsigned>(bits) << 16);
}

template <class Layout>
struct Operands {
  unsigned short a[Layout::kA], b[Layout::kB];
  float sums[Layout::kSums];
};

template <>
struct Operands<M16N8K8> {
  unsigned a[M16N8K8::kA], b[M16N8K8::kB];
  float sums[M16N8K8::kSums];
};

template <class Layout, Format kFormat>
const char* resolve_product(void* const* lanes) {
  using Record = Operands<Layout>;
  using Row = float __attribute__((vector_size(64)));
  constexpr int kDepth = kFormat == Format::tf32 ? 8 : 16;
  constexpr int kDistinctLanes = 16 * kDepth / Layout::kA;
  float a[16][16];
  Row b[16] = {};
  for (int lane = 0; lane < warpSize; ++lane) {
    if (lanes[lane] == nullptr) return "a matrix instruction needs every lane of the wave";
    const Record& mine = *static_cast<Record*>(lanes[lane]);
    if (lane >= kDistinctLanes) {
      const Record& twin = *static_cast<Record*>(lanes[lane - kDistinctLanes]);
      if (__builtin_memcmp(mine.a, twin.a, sizeof mine.a) != 0 ||
          __builtin_memcmp(mine.b, twin.b, sizeof mine.b) != 0) {
        return "both halves of the wave must give WMMA the same A and B";
      }
      continue;
    }
    for (int i = 0; i < Layout::kA; ++i) {
      const auto [row, k] = Layout::a(lane, i);
      a[row][k] = widen<kFormat>(mine.a[i]);
    }
    for (int i = 0; i < Layout::kB; ++i) {
      const auto [column, k] = Layout::b(lane, i);
      b[k][column] = widen<kFormat>(mine.b[i]);
    }
  }
  Row product[16];
  for (int row = 0; row < 16; ++row) {
    Row sum{};
    for (int k = 0; k < kDepth; ++k) sum += a[row][k] * b[k];
    product[row] = sum;
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    for (int i = 0; i < Layout::kSums; ++i) {
      const auto [row, column] = Layout::sum(lane, i);
      static_cast<Record*>(lanes[lane])->sums[i] += product[row][column];
    }
  }
  return nullptr;
}

template <class Layout, Format kFormat>
__noinline__ void multiply(void* sums, const void* a, const void* b) {
  Operands<Layout> record;
  __builtin_memcpy(record.a, a, sizeof record.a);
  __builtin_memcpy(record.b, b, sizeof record.b);
  __builtin_memcpy(record.sums, sums, sizeof record.sums);
  across_wave(resolve_product<Layout, kFormat>, &record);
  __builtin_memcpy(sums, record.sums, sizeof record.sums);
}

template <class Layout, Format kFormat, class Operand, class Sums>
__forceinline__ Sums amd_product(const Operand& a, const Operand& b, Sums sums) {
  static_assert(sizeof a == 2 * Layout::kA && sizeof sums == 4 * Layout::kSums, "wrong vector width for this chip");
  multiply<Layout, kFormat>(&sums, &a, &b);
  return sums;
}

template <Format kFormat, int kModifiers, class Operand, class Sums>
__forceinline__ Sums mfma(const Operand& a, const Operand& b, const Sums& sums) {
  static_assert(kModifiers == 0, "cbsz, abid and blgp are not emulated");
  return amd_product<Cdna, kFormat>(a, b, sums);
}

/// CDNA's float32 MFMAs. A lane has kLength consecutive k of one row of A and of one column of B.
template <int kLength>
struct WideOperands {
  unsigned a[kLength], b[kLength];
  float sums[Cdna::kSums];
};

template <int kLength, unsigned kKeptBits>
const char* resolve_wide_product(void* const* lanes) {
  const auto of = [&](int lane) -> WideOperands<kLength>& { return *static_cast<WideOperands<kLength>*>(lanes[lane]); };
  for (int lane = 0; lane < warpSize; ++lane) {
    if (lanes[lane] == nullptr) return "a matrix instruction needs every lane of the wave";
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    for (int i = 0; i < Cdna::kSums; ++i) {
      const auto [row, column] = Cdna::sum(lane, i);
      for (int k = 0; k < 4 * kLength; ++k) {
        const float a = bits_as<float>(of(k / kLength * 16 + row).a[k % kLength] & kKeptBits);
        const float b = bits_as<float>(of(k / kLength * 16 + column).b[k % kLength] & kKeptBits);
        of(lane).sums[i] = __builtin_fmaf(a, b, of(lane).sums[i]);
      }
    }
  }
  return nullptr;
}

template <int kLength, unsigned kKeptBits, int kModifiers, class Operand, class Sums>
__noinline__ Sums wide_mfma(const Operand& a, const Operand& b, Sums sums) {
  static_assert(kModifiers == 0, "cbsz, abid and blgp are not emulated");
  WideOperands<kLength> record;
  static_assert(sizeof a == sizeof record.a && sizeof sums == sizeof record.sums, "wrong vector width for this chip");
  __builtin_memcpy(record.a, &a, sizeof a);
  __builtin_memcpy(record.b, &b, sizeof b);
  __builtin_memcpy(record.sums, &sums, sizeof sums);
  across_wave(resolve_wide_product<kLength, kKeptBits>, &record);
  __builtin_memcpy(&sums, record.sums, sizeof sums);
  return sums;
}

/// AMD's int8 instructions. A lane has kBytes consecutive k of one row, and RDNA 3's upper lanes repeat the lower.
template <class Halves, int kBytes, int kK>
struct AmdBytes : Halves {
  static constexpr int kA = kBytes, kB = kBytes, kDepth = kK;
  static Place a(int lane, int i) { return {lane % 16, (lane / 16 * kBytes + i) % kDepth}; }
  static Place b(int lane, int i) { return a(lane, i); }
};

struct M16N8K32 : M16N8K16 {
  static constexpr int kA = 16, kB = 8, kDepth = 32;
  static Place a(int lane, int i) { return {lane / 4 + i / 4 % 2 * 8, lane % 4 * 4 + i % 4 + i / 8 * 16}; }
  static Place b(int lane, int i) { return {lane / 4, lane % 4 * 4 + i % 4 + i / 4 * 16}; }
};

template <class Layout>
struct ByteOperands {
  signed char a[Layout::kA], b[Layout::kB];
  unsigned sums[Layout::kSums];
};

template <class Layout>
const char* resolve_byte_product(void* const* lanes) {
  const auto of = [&](int lane) -> ByteOperands<Layout>& { return *static_cast<ByteOperands<Layout>*>(lanes[lane]); };
  constexpr int kDistinctLanes = 16 * Layout::kDepth / Layout::kA;
  signed char a[16][Layout::kDepth];
  signed char b[16][Layout::kDepth];
  for (int lane = 0; lane < warpSize; ++lane) {
    if (lanes[lane] == nullptr) return "a matrix instruction needs every lane of the wave";
    if (__builtin_memcmp(&of(lane), &of(lane % kDistinctLanes), Layout::kA + Layout::kB) != 0)
      return "both halves of the wave must give WMMA the same A and B";
    for (int i = 0; i < Layout::kA; ++i) a[Layout::a(lane, i).first][Layout::a(lane, i).second] = of(lane).a[i];
    for (int i = 0; i < Layout::kB; ++i) b[Layout::b(lane, i).first][Layout::b(lane, i).second] = of(lane).b[i];
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    for (int i = 0; i < Layout::kSums; ++i) {
      const auto [row, column] = Layout::sum(lane, i);
      int sum = 0;
      for (int k = 0; k < Layout::kDepth; ++k) sum += a[row][k] * b[column][k];
      of(lane).sums[i] += sum;
    }
  }
  return nullptr;
}

template <class Layout>
__noinline__ void multiply_bytes(void* sums, const void* a, const void* b) {
  ByteOperands<Layout> record;
  __builtin_memcpy(record.a, a, sizeof record.a);
  __builtin_memcpy(record.b, b, sizeof record.b);
  __builtin_memcpy(record.sums, sums, sizeof record.sums);
  across_wave(resolve_byte_product<Layout>, &record);
  __builtin_memcpy(sums, record.sums, sizeof record.sums);
}

template <class Layout, bool kIsPlain, class Operand, class Sums>
__forceinline__ Sums amd_byte_product(const Operand& a, const Operand& b, Sums sums) {
  static_assert(kIsPlain, "only signed operands with no modifier are emulated");
  static_assert(sizeof a == Layout::kA && sizeof sums == 4 * Layout::kSums, "wrong vector width for this chip");
  multiply_bytes<Layout>(&sums, &a, &b);
  return sums;
}

}  // namespace __reprise

// As on the real compilers, only the chip's own builtins exist.
#if defined(__REPRISE_CPU_gfx942__)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, cbsz, abid, blgp) \
  __reprise::mfma<__reprise::Format::f16, (cbsz) | (abid) | (blgp)>(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, cbsz, abid, blgp) \
  __reprise::mfma<__reprise::Format::bf16, (cbsz) | (abid) | (blgp)>(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, cbsz, abid, blgp) \
  __reprise::wide_mfma<1, ~0U, (cbsz) | (abid) | (blgp), float>(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x8_xf32(a, b, c, cbsz, abid, blgp) \
  __reprise::wide_mfma<2, ~0x1fffU, (cbsz) | (abid) | (blgp)>(a, b, c)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, cbsz, abid, blgp) \
  __reprise::amd_byte_product<__reprise::AmdBytes<__reprise::Cdna, 8, 32>, ((cbsz) | (abid) | (blgp)) == 0>(a, b, c)
#elif defined(__REPRISE_CPU_gfx1151__)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(a_signed, a, b_signed, b, c, clamps)                              \
  __reprise::amd_byte_product<__reprise::AmdBytes<__reprise::Rdna3, 16, 16>, (a_signed) && (b_signed) && !(clamps)>( \
      a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 __reprise::amd_product<__reprise::Rdna3, __reprise::Format::f16>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 __reprise::amd_product<__reprise::Rdna3, __reprise::Format::bf16>
#elif defined(__REPRISE_CPU_gfx1201__)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(a_signed, a, b_signed, b, c, clamps)                       \
  __reprise::amd_byte_product<__reprise::AmdBytes<__reprise::Rdna4, 8, 16>, (a_signed) && (b_signed) && !(clamps)>( \
      a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 \
  __reprise::amd_product<__reprise::Rdna4, __reprise::Format::f16>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12 \
  __reprise::amd_product<__reprise::Rdna4, __reprise::Format::bf16>
#elif defined(__REPRISE_CPU_sm_90__)
// These stand for PTX's mma.sync.aligned.m16n8kK.row.col: (sums[4], const unsigned a[4], const unsigned b[2]).
#define __reprise_mma_m16n8k16_f16 __reprise::multiply<__reprise::M16N8K16, __reprise::Format::f16>
#define __reprise_mma_m16n8k16_bf16 __reprise::multiply<__reprise::M16N8K16, __reprise::Format::bf16>
#define __reprise_mma_m16n8k32_s8 __reprise::multiply_bytes<__reprise::M16N8K32>
#define __reprise_mma_m16n8k8_tf32 __reprise::multiply<__reprise::M16N8K8, __reprise::Format::tf32>
#endif
