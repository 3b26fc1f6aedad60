#pragma once

#include "compiler/codegen/windows.hpp"

namespace reprise::compiler {

/// The consecutive results of `type` that a thread stores at once, in rows of `columns`.
int result_lanes(ElementType type, const Size& columns);
/// Whether both operands can be copied from memory as they are.
bool are_windows_plain(const GroupInProgram& source, const Target& target, const Windows& windows);
/// With `has_weights`, the second operand may be read while the previous kernel still runs.
Kernel generate_persistent_gemm(const GroupInProgram& source, const Target& target, const PersistentTiling& tiling,
                                bool has_weights);

}  // namespace reprise::compiler
