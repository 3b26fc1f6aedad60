#include "compiler/target/mma.hpp"

#include <algorithm>
#include <array>

#include "core/element_type.hpp"

namespace reprise::compiler {
namespace {

using enum ElementType;
using enum MmaFamily;

// clang-format off
constexpr Mma kInstructions[] = {
    // family    operand   accumulator  TF32   device type  K   registers  in a chain
    {mma_sync,   float16,  float32,     false, "HalfMma",   32, 8,  8,     {32, 8, 4}},
    {mma_sync,   bfloat16, float32,     false, "HalfMma",   32, 8,  8,     {32, 8, 4}},
    {mma_sync,   float32,  float32,     true,  "Tf32Mma",   32, 16, 16,    {16, 4, 4}},
    {mma_sync,   float32,  float32,     false, "SplitMma",  32, 16, 16,    {}},
    {mma_sync,   int8,     int32,       false, "ByteMma",   64, 8,  8,     {}},
    {mfma,       float16,  float32,     false, "HalfMma",   32, 4,  4,     {32, 8, 4}},
    {mfma,       bfloat16, float32,     false, "HalfMma",   32, 4,  4,     {32, 8, 4}},
    {mfma,       float32,  float32,     true,  "Tf32Mma",   32, 8,  8,     {16, 4, 4}},
    {mfma,       float32,  float32,     false, "FloatMma",  32, 8,  8,     {16, 4, 4}},
    {mfma,       int8,     int32,       false, "ByteMma",   64, 4,  4,     {}},
    {wmma_rdna3, float16,  float32,     false, "HalfMma",   32, 16, 16,    {32, 8, 8}},
    {wmma_rdna3, bfloat16, float32,     false, "HalfMma",   32, 16, 16,    {32, 8, 8}},
    {wmma_rdna3, int8,     int32,       false, "ByteMma",   64, 16, 16,    {}},
    {wmma_rdna4, float16,  float32,     false, "HalfMma",   32, 8,  8,     {32, 8, 8}},
    {wmma_rdna4, bfloat16, float32,     false, "HalfMma",   32, 8,  8,     {32, 8, 8}},
    {wmma_rdna4, int8,     int32,       false, "ByteMma",   64, 8,  8,     {}},
};
// clang-format on

// In the order of MmaFamily. AMD's compiler needs more room around the tiles than NVIDIA's.
constexpr std::array<MmaTraits, 5> kTraits{{
    {"RP_MMA_NONE", 120, 136},
    {"RP_MMA_SYNC", 160, 200},
    {"RP_MMA_MFMA", 120, 136},
    {"RP_MMA_WMMA_RDNA3", 120, 112},
    {"RP_MMA_WMMA_RDNA4", 120, 136},
}};

/// A thread takes 2 rows of A and its share of B's 16, widened to 32 bits.
Mma fma_for(const Target& target, ElementType operand) {
  const int k = Mma{.operand = operand}.vector();
  const int columns = 128 / target.wave_size;
  return {none, operand, operand == int8 ? int32 : float32, false, "ScalarMma", k, 2 * k, columns * k, {k, k, columns}};
}

bool is_allowed(const Target& target, const Mma& mma) {
  if (mma.is_tf32) return target.allows_tf32 && target.unit.tf32_rate > 0;
  return mma.operand != float32 || !target.sums_in_order;
}

}  // namespace

bool has_gemm_kernels(ElementType operand) { return operand == float32 || operand == int8 || is_half(operand); }

Mma mma_for(const Target& target, ElementType operand) {
  const auto* row = std::ranges::find_if(kInstructions, [&](const Mma& mma) {
    return mma.family == target.mma_family && mma.operand == operand && is_allowed(target, mma);
  });
  return row != std::end(kInstructions) ? *row : fma_for(target, operand);
}

Target in_order(Target target) {
  target.sums_in_order = true;
  return target;
}

Target without_splitting(const Target& target) { return target.mma_family == mma_sync ? in_order(target) : target; }

int rate_of(const ComputeUnit& unit, const Mma& mma) {
  if (!mma.uses_matrix_cores()) return unit.fma_rate;
  if (mma.operand == int8) return 2 * unit.half_rate;
  if (mma.is_split()) return unit.tf32_rate / 3;
  return mma.is_tf32 ? unit.tf32_rate : mma.operand == float32 ? unit.float32_rate : unit.half_rate;
}

const MmaTraits& traits_of(MmaFamily family) { return kTraits.at(static_cast<std::size_t>(family)); }

}  // namespace reprise::compiler
