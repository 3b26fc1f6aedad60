#pragma once

#include <vector>

#include "ir/builder.hpp"

/// Evaluates small integer tensors to Dims, so that a shape that a model computes is a formula in the symbols.
namespace reprise::lowering {

/// The most elements in a value that may be shape arithmetic. Larger values that depend on inputs are left to the
/// device.
inline constexpr std::int64_t kMaxShapeInput = 64;

/// Whether the value is int32, int64 or bool, with a fixed shape of few elements.
bool is_small_integer(const ir::Node& node);

/// Whether evaluate_dims() takes the node. If it `reads_data`, only steps that record no guard are taken: one for each
/// comparison of data would multiply the plans.
bool has_formulas(const ir::Program& program, const ir::Node& node, bool reads_data);

/// The node's elements, from those of its operands.
ir::Dims evaluate_dims(const ir::Builder& builder, const ir::Node& node, const std::vector<ir::Dims>& operands);

}  // namespace reprise::lowering
