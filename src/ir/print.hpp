#pragma once

#include <string>

#include "ir/program.hpp"

namespace reprise::ir {

/// One node, such as "%2 = add %0 %1 : float32 [2, 3]".
std::string to_string(const Program& program, Value value);
/// A line for each node, then one for the outputs.
std::string to_string(const Program& program);

}  // namespace reprise::ir
