#pragma once

#include "compiler/codegen/library_op.hpp"

namespace reprise::compiler {

Kernel generate_packed_gemv(LibraryKernel& kernel);

}  // namespace reprise::compiler
