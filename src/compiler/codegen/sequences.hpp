#pragma once

#include "compiler/codegen/library_op.hpp"

/// The generators of the routines that run along time.
namespace reprise::compiler {

Kernel generate_fourier(RoutineKernel& kernel);
Kernel generate_linear_attention(RoutineKernel& kernel);
Kernel generate_recurrence(RoutineKernel& kernel);

}  // namespace reprise::compiler
