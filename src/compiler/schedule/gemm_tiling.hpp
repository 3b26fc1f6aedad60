#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/tiling.hpp"

namespace reprise::compiler {

/// The registers that a GEMM thread needs beside its tiles. Its epilogue holds one vector of results.
inline constexpr int kGemmSpareRegisters = kSpareRegisters + kVectorLength;

/// A convolution's window.
struct Taps {
  int down = 1;
  int across = 1;
  int dilation_down = 1;
  int dilation_across = 1;

  int count() const { return down * across; }
};

/// The sizes of Windows, in codegen/windows.hpp.
struct WindowSizes {
  std::int64_t images = 1;
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t planes = 1;
  std::int64_t channels = 1;
  Taps taps{};
  bool are_plain = true;  ///< The pixels and the weights can be copied from memory as they are.
};

/// A symbolic extent counts as its most.
struct GemmProblem {
  ElementType type;  ///< Of the operands.
  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool has_plain_operands = true;        ///< Both can be copied from memory as they are: no prologue computes them.
  bool forbids_split_k = false;          ///< The terms must be added in order.
  std::int64_t siblings = 1;             ///< It is one of so many equal GEMMs of one operand, which share a launch.
  int result_lanes = 8;                  ///< The consecutive results that a thread can store at once.
  std::optional<WindowSizes> windows{};  ///< If it is a convolution whose windows overlap.
};

/// How a GEMM is cut into blocks. The fields are the parameters of the templates in src/kernels/gemm.
struct GemmTiling {
  enum class Kind {
    direct,  ///< Each wave loads its own operands into registers.
    staged,  ///< Operands pass through a pipeline of shared-memory tiles.
    wgmma,   ///< The same, multiplied by warpgroups. `waves_m`, `waves_n` and `split_k` then count warpgroups.
  };

  Kind kind = Kind::direct;
  int tiles_m = 1;  ///< The MMA tiles of one wave.
  int tiles_n = 1;
  int waves_m = 1;  ///< The waves of a block, along each axis.
  int waves_n = 1;
  int split_k = 1;
  int prefetch = 1;  ///< The K iterations whose loads are in flight at once.
  int stages = 0;    ///< Of the shared-memory pipeline.

  std::int64_t rows() const { return kTileSize * tiles_m * waves_m; }
  std::int64_t columns() const { return kTileSize * tiles_n * waves_n; }
  int waves_per_tile() const { return kind == Kind::wgmma ? 4 : 1; }
  int waves() const { return waves_per_tile() * waves_m * waves_n * split_k; }
  /// How much of K a block takes in one iteration of its main loop.
  std::int64_t k_per_iteration(const Target& target, ElementType type) const;
  std::int64_t shared_bytes(const Target& target, ElementType type) const;
  /// Of one thread, for accumulators and operands.
  int tile_registers(const Target& target, ElementType type) const;
  /// "staged 32x64 by 2x2x1 ahead 3/4": a wave's accumulators, the waves along M, N and K, and prefetch/stages.
  /// Tuning files store this text, in which wgmma is "grouped".
  std::string name() const;
};

/// "contraction float16 1x128x384x384", as tuning files store it.
std::string subject_of(const Target& target, const GemmProblem& gemm);

/// Every tiling that fits the device.
std::vector<GemmTiling> all_gemm_tilings(const Target& target, const GemmProblem& gemm);
/// A few of those that differ much, with the one that should be fastest first.
std::vector<GemmTiling> rank_gemm_tilings(const Target& target, const GemmProblem& gemm);

}  // namespace reprise::compiler
