#pragma once

#include <optional>

#include "compiler/codegen/generate.hpp"

namespace reprise::compiler {

/// The kernel for a large map whose loads and stores are contiguous along different axes, if it has any.
std::optional<Kernel> generate_transpose(const GroupInProgram& source, const Target& target);

}  // namespace reprise::compiler
