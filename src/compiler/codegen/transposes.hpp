#pragma once

#include <optional>

#include "compiler/codegen/generate.hpp"

namespace reprise::compiler {

/// For a large map whose loads and stores run along different axes: each block turns a tile in shared memory.
std::optional<Kernel> generate_transpose(const GroupInProgram& source, const Target& target);

}  // namespace reprise::compiler
