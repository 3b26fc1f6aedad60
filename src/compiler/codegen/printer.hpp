#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/schedule.hpp"

namespace reprise::compiler {

/// How a function gets its template's integers. A fixed one that is no argument is a literal.
struct Linkage {
  std::vector<std::size_t> arguments;  ///< The fixed integers that it takes by value, ascending.
  /// For each integer: if it is symbolic, the place of its first word. Word 0 is the number of blocks.
  std::vector<std::size_t> first_words;
  bool has_words = false;
};

/// Appends `kernel` to `source`, as the HIP C++ function `name`. This is the only place where generated code is text.
void print_kernel(const KernelTemplate& kernel, std::string_view name, const Linkage& linkage, std::string& source);

}  // namespace reprise::compiler
