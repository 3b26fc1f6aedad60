#pragma once

#include "lowering/operator_table.hpp"

namespace reprise::ops {

/// Every operator that Reprise can lower.
const lowering::OperatorTable& operator_table();

/// Lowers the node as the operator `name`, with its own attributes and outputs but with these inputs.
lowering::Results lower_as(std::string_view name, const lowering::Call& call,
                           std::vector<std::optional<lowering::Expr>> inputs);

}  // namespace reprise::ops
