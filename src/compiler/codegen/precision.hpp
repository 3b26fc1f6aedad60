#pragma once

#include <set>

#include "compiler/codegen/generate.hpp"

namespace reprise::compiler {

/// The values of a group whose last few bits cannot show: they are rounded to float16 on every way to the result, and
/// before anything that would magnify a small error into a step. With `rounds_products`, being an operand of a
/// contraction counts as well.
std::set<ir::Value> rounded_values(const GroupInProgram& source, bool rounds_products);

/// The group's values that its kernel computes or loads, ascending.
std::vector<ir::Value> values_in(const GroupInProgram& source);

/// Whether the group's kernel computes `value`, and does not load it.
inline bool is_computed_in(const GroupInProgram& source, ir::Value value) {
  return source.fusion.placement[value] == Placement::inlined || (value == source.group.root && !source.group.is_copy);
}

}  // namespace reprise::compiler
