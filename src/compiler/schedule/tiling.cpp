#include "compiler/schedule/tiling.hpp"

#include "core/element_type.hpp"

namespace reprise::compiler {

bool uses_matrix_unit(const Target& target, ElementType type) {
  return is_half(type) && target.matrix_unit != MatrixUnit::none;
}

Unit product_unit(const Target& target, ElementType type) {
  if (type == ElementType::float32 && target.allows_tf32 && target.matrix_unit == MatrixUnit::mma_sync)
    return Unit::tf32;
  return uses_matrix_unit(target, type) ? Unit::matrix : Unit::fma;
}

std::pair<int, int> operand_registers(const Target& target, ElementType type) {
  const Unit unit = product_unit(target, type);
  // Halves take as many as floats, once they are widened.
  if (unit == Unit::fma) return {2 * kRunLength, 128 / target.wave_size * kRunLength};
  const int registers =
      unit == Unit::tf32 || target.matrix_unit == MatrixUnit::wmma_rdna3 ? 16 : 256 / target.wave_size;
  return {registers, registers};
}

}  // namespace reprise::compiler
