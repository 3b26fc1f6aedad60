#pragma once

#include <functional>
#include <map>

#include "ir/program.hpp"

namespace reprise::ir {

using Leaves = std::function<bool(Value)>;

/// The values that computing `roots` takes, operands first. Those that `is_leaf` admits are there, but not their
/// operands.
std::vector<Value> cone_of(const Program& program, const std::vector<Value>& roots, const Leaves& is_leaf);

struct Extract {
  Program program;
  std::vector<Value> inputs;  ///< What its inputs were in the whole.
};

/// The part that computes `outputs`. Values that `is_input` admits become inputs, and those in `known` constants.
Extract extract(const Program& program, const std::vector<Value>& outputs, const Leaves& is_input,
                const std::map<Value, Tensor>& known = {});

}  // namespace reprise::ir
