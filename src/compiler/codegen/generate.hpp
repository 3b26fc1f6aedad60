#pragma once

#include "compiler/fusion/fusion.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// Kernels of one family can be fused horizontally.
struct Family {
  Group::Kind kind;
  Digest tiling;  ///< Of the settings that the kernels must have in common.

  bool operator==(const Family&) const = default;
};

/// Map and row kernels all have this one.
inline constexpr Family kRowFamily{Group::Kind::row};

/// A group's kernel, before its values have buffers. Its pointers are the Launch::written outputs, then `reads`, then
/// the status if it can fault.
struct Kernel {
  Launch launch;
  std::vector<ir::Value> reads;
  bool can_fault = false;
  bool scatters = false;         ///< Neighbouring threads may store far apart.
  std::optional<Family> family;  ///< None if it needs a launch of its own.
};

struct GroupInProgram {
  const ir::Program& program;
  const Fusion& fusion;
  const Group& group;
  int threads = 0;  ///< If not 0, a row kernel's block must have this many, which is no fewer than it would choose.
};

/// For map and row groups.
Kernel generate_rows(const GroupInProgram& source, const Target& target);
Kernel generate_gemm(const GroupInProgram& source, const Target& target);
Kernel generate_mma_gemv(const GroupInProgram& source, const Target& target);
Kernel generate_attention(const GroupInProgram& source, const Target& target);
Kernel generate_chain(const GroupInProgram& source, const Target& target);
Kernel generate_library_op(const GroupInProgram& source, const Target& target);

}  // namespace reprise::compiler
