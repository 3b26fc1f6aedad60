#pragma once

#include <cstdint>

#include "compiler/target/mma.hpp"
#include "kernels/core/shared_layout.hpp"

/// What the tilings of GEMM, attention and chain kernels share, and their cost models.
namespace reprise::compiler {

/// The rows and columns of one MMA tile of accumulators.
inline constexpr std::int64_t kTileSize = 16;
/// A thread loads this many consecutive elements of an operand at once.
inline constexpr int kVectorLength = rp::kVector;
/// In a block of any of these kernels.
inline constexpr int kMostTileThreads = 512;

// The cost models take a compute unit to have this many.
inline constexpr double kSchedulers = 4;

/// The registers that every thread needs beside its tiles: for addresses, predicates and counters.
inline constexpr int kSpareRegisters = 40;

inline double real(std::int64_t value) { return static_cast<double>(value); }

}  // namespace reprise::compiler
