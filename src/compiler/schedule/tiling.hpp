#pragma once

#include <cstdint>
#include <utility>

#include "compiler/target/target.hpp"
#include "reprise/element_type.hpp"

/// How contractions and attention are cut into blocks. The fields are the parameters of the templates in src/kernels.
namespace reprise::compiler {

/// A unit's tile of sums is this many rows and columns.
inline constexpr std::int64_t kTileSize = 16;
/// Loaders give this many consecutive elements.
inline constexpr int kRunLength = 8;

// Of a compute unit, as the estimates of time take it to be.
inline constexpr int kUnitRegisters = 1 << 16;
inline constexpr double kSchedulers = 4;

inline double real(std::int64_t value) { return static_cast<double>(value); }

bool uses_matrix_unit(const Target& target, ElementType type);

/// What multiplies a contraction's tiles.
enum class Unit { fma, matrix, tf32 };

Unit product_unit(const Target& target, ElementType type);
inline std::int64_t step_of(Unit unit) { return unit == Unit::fma ? kRunLength : 32; }
/// What a thread needs for one step of a tile of a contraction's first operand, and of its second.
std::pair<int, int> operand_registers(const Target& target, ElementType type);

}  // namespace reprise::compiler
