#pragma once

#include <string_view>
#include <vector>

#include "ir/program.hpp"

namespace reprise::ir {

/// An operation with a hand-written kernel template, such as a sort or an FFT, for work that the other primitives
/// cannot express or would do slowly. Each is a static object in src/ir/library, and has a generator in the table in
/// src/compiler/codegen/library_op.cpp.
struct LibraryOp {
  std::string_view name;
  /// The host implementation, used to fold constants and as the tests' reference. An index out of range throws
  /// ErrorCode::invalid_argument.
  Tensor (*evaluate)(const Node& node, const std::vector<Tensor>& operands);
};

}  // namespace reprise::ir
