#pragma once

#include "ir/program.hpp"

namespace reprise::ir {

/// Throws ErrorCode::internal, quoting the node, unless every node is as program.hpp describes it.
void verify(const Program& program);

}  // namespace reprise::ir
