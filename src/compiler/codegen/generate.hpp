#pragma once

#include "compiler/codegen/sizes.hpp"
#include "compiler/fusion/fusion.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// A group's kernel, before its values have buffers. Its pointers are the result, `reads`, and perhaps the status.
struct Kernel {
  Launch launch;
  std::vector<ir::Value> reads;
  bool can_fault = false;
  bool scatters = false;  ///< Neighbouring stores may lie far apart.
  std::string family;     ///< Kernels of one family can share a launch. Empty if this one cannot.
};

inline constexpr std::string_view kRowFamily = "rows";

struct GroupInProgram {
  const ir::Program& program;
  const Fusion& fusion;
  const Group& group;
  int threads = 0;  ///< If not 0, a row kernel's block must have this many, which is no fewer than it would choose.
  KernelSizes* sizes = nullptr;  ///< For a general kernel, which library ops cannot have.
};

/// For map and row groups.
Kernel generate_rows(const GroupInProgram& source, const Target& target);
Kernel generate_contraction(const GroupInProgram& source, const Target& target);
Kernel generate_attention(const GroupInProgram& source, const Target& target);
Kernel generate_chain(const GroupInProgram& source, const Target& target);
Kernel generate_library_op(const GroupInProgram& source, const Target& target);

}  // namespace reprise::compiler
