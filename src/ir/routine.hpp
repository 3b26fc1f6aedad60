#pragma once

#include <string_view>
#include <vector>

#include "ir/program.hpp"

namespace reprise::ir {

/// An operation with a kernel template of its own, for what maps and reductions cannot say or would be slow at. Each is
/// a static object in src/ir/routines, and has a generator in the table of src/compiler/codegen/library_op.cpp.
struct Routine {
  std::string_view name;
  /// The reference, which also folds constants. An index out of range throws ErrorCode::invalid_argument.
  Tensor (*evaluate)(const Node& node, const std::vector<Tensor>& operands);
};

}  // namespace reprise::ir
