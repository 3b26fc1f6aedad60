#pragma once

#include <functional>
#include <map>

#include "ir/program.hpp"

namespace reprise::ir {

using Leaves = std::function<bool(Value)>;

/// `roots` and everything that they depend on, in topological order. The walk includes values for which `is_leaf` is
/// true, but not their operands.
std::vector<Value> cone_of(const Program& program, const std::vector<Value>& roots, const Leaves& is_leaf);

struct Extract {
  Program program;
  std::vector<Value> inputs;  ///< For each of its inputs, the value in the original program.
};

/// Copies the subgraph that computes `outputs`. Values for which `is_input` is true become inputs, and those in `known`
/// become constants.
Extract extract(const Program& program, const std::vector<Value>& outputs, const Leaves& is_input,
                const std::map<Value, Tensor>& known = {});

}  // namespace reprise::ir
