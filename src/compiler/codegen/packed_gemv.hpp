#pragma once

#include "compiler/codegen/library_op.hpp"

namespace reprise::compiler {

Kernel generate_packed_product(LibraryKernel& kernel);

}  // namespace reprise::compiler
