#pragma once

#include "compiler/codegen/library_op.hpp"

/// The generators of the library ops that run along time.
namespace reprise::compiler {

Kernel generate_fourier(LibraryKernel& kernel);
Kernel generate_linear_attention(LibraryKernel& kernel);
Kernel generate_recurrence(LibraryKernel& kernel);

}  // namespace reprise::compiler
