#pragma once

#include "compiler/codegen/library_op.hpp"

namespace reprise::compiler {

Kernel generate_packed_product(RoutineKernel& kernel);

}  // namespace reprise::compiler
