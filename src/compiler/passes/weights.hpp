#pragma once

#include <optional>
#include <vector>

#include "compiler/analysis.hpp"
#include "compiler/target/target.hpp"
#include "ir/builder.hpp"

/// What the passes that adapt matmuls to their kernels share.
namespace reprise::compiler {

/// A constant that is worth storing in another order: one that a view has not blown up by repeating it.
bool is_weight(const ir::Program& program, ir::Value value);

/// Whether the value is a matmul whose second operand is constant.
bool has_weights(const ir::Program& program, ir::Value value);
/// Those matmuls that have `shared` as their first operand, ascending.
std::vector<ir::Value> siblings_of(const ir::Program& program, const Uses& uses, ir::Value shared);

/// Whether a matmul is to become a reduction.
bool is_thin(const ir::Program& program, const ir::Node& matmul, const Target& target);

/// If `node` holds packed weights: how many consecutive elements of a row lie together.
std::optional<std::int64_t> packed_step(const ir::Node& node);

/// Extends `x` to the shape `to`, with the identity of a reduction by `function`.
ir::Value pad_end(ir::Builder& builder, ir::Value x, const Sizes& to, ir::Function function);

}  // namespace reprise::compiler
