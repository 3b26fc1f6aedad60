#pragma once

#include <vector>

#include "ir/program.hpp"

/// The primitives that compute, on the host. Sums and products of floats accumulate in float64.
namespace reprise::ir::host {

Tensor cast(const Tensor& x, ElementType type);
/// Any function but copy, cast and select.
Tensor map(const Node& node, const std::vector<Tensor>& operands);
Tensor reduce(const Node& node, const Tensor& x);
Tensor contract(const Node& node, const Tensor& a, const Tensor& b);

}  // namespace reprise::ir::host
