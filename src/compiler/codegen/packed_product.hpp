#pragma once

#include "compiler/codegen/routine.hpp"

namespace reprise::compiler {

Kernel generate_packed_product(RoutineKernel& kernel);

}  // namespace reprise::compiler
