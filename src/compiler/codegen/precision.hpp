#pragma once

#include <functional>
#include <optional>
#include <set>

#include "compiler/codegen/generate.hpp"

namespace reprise::compiler {

/// The values that the kernel must round explicitly: those with Node::is_rounded, unless every use rounds them anyway,
/// as a store does.
std::set<ir::Value> values_to_round(const GroupInProgram& source);

/// Whether the kernel rounds to integers after `gemm`. A float32 matmul then adds its terms in order, without split-K,
/// so that ties round the same way in every tiling.
bool is_quantised_afterwards(const GroupInProgram& source, ir::Value gemm);

/// The operands of cast(round(x / scale) + zero).
struct Quantisation {
  ir::Value x;
  ir::Value scale;
  ir::Value zero;
};

/// If `node` is such a cast to 8 bits, with a zero point of 8 bits, and the kernel computes all its steps.
std::optional<Quantisation> quantisation_of(const ir::Program& program, const ir::Node& node,
                                            const std::function<bool(ir::Value)>& is_computed);

/// The group's values that its kernel computes or loads, ascending.
std::vector<ir::Value> values_in(const GroupInProgram& source);

/// Whether the group's kernel computes `value`, and does not load it.
inline bool is_computed_in(const GroupInProgram& source, ir::Value value) {
  return source.fusion.placement[value] == Placement::inlined || source.group.stores(value);
}

}  // namespace reprise::compiler
