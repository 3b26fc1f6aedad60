#pragma once

#include <string_view>

#include "compiler/target/target.hpp"
#include "reprise/element_type.hpp"

/// What each target multiplies matrices with. docs/compiler.md lists the steps to add an instruction.
namespace reprise::compiler {

/// How one wave multiplies a 16 x `k` tile of A by one of B, and adds that to 16 x 16 accumulators.
struct Mma {
  MmaFamily family;  ///< `none` for plain FMAs.
  ElementType operand;
  ElementType accumulator;
  bool is_tf32;                  ///< It rounds float32 operands to 11 bits, so it needs Target::allows_tf32.
  std::string_view device_type;  ///< The template in src/kernels/mma that issues it.
  int k;
  int a_registers;  ///< Of one thread, for a tile.
  int b_registers;

  /// A chain kernel takes smaller steps, since its matrices are narrow.
  struct InChain {
    int k;
    int vector;   ///< Consecutive elements that a thread loads.
    int columns;  ///< Consecutive accumulators of a row that a thread holds.
  } chain;

  bool uses_matrix_cores() const { return family != MmaFamily::none; }
  /// Whether it takes each float32 product as three TF32 ones: see src/kernels/mma/split.hpp.
  bool is_split() const { return family == MmaFamily::mma_sync && operand == ElementType::float32 && !is_tf32; }
  /// The consecutive elements of an operand that a thread loads at once.
  int vector() const { return operand == ElementType::int8 || operand == ElementType::uint8 ? 16 : 8; }
};

/// Whether the GEMM kernels take operands of this type. Other matmuls become reductions.
bool has_gemm_kernels(ElementType operand);

/// The target's instruction for this type, or else FMAs.
Mma mma_for(const Target& target, ElementType operand);

/// The target for a matmul whose terms must be added in order. Matrix instructions take them in another, so FMAs
/// replace the float32 ones.
Target in_order(Target target);

/// With a shorter K, split operands err up to twice as much as FMAs do, and are no faster.
inline constexpr int kLeastSplitDepth = 16;

/// The target for a kernel that takes FMAs in place of split operands.
Target without_splitting(const Target& target);

/// The operations that `unit` does in a cycle with this instruction.
int rate_of(const ComputeUnit& unit, const Mma& mma);

/// What a family's instructions have in common.
struct MmaTraits {
  std::string_view macro;  ///< Selects its code in src/kernels/mma.
  /// The most registers of a thread that tiles may take before the vendor's compiler spills.
  int most_gemm_registers;
  int most_attention_registers;
};

const MmaTraits& traits_of(MmaFamily family);

}  // namespace reprise::compiler
