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

/// What extract() puts in place of parts of the program.
struct Substitutions {
  const std::map<Value, Tensor>* constants = nullptr;
  const std::map<Value, Sizes>* formulas = nullptr;  ///< For integer values: one for each element.
  std::function<Size(const Size&)> sizes{};          ///< Is applied to every size that is not fixed.

  bool replaces(Value value) const {
    return (constants != nullptr && constants->contains(value)) || (formulas != nullptr && formulas->contains(value));
  }
};

/// Copies the subgraph that computes `outputs`. Values for which `is_input` is true become inputs.
Extract extract(const Program& program, const std::vector<Value>& outputs, const Leaves& is_input,
                const Substitutions& substitutions = {});

/// The program with `replace` applied to every size that is not fixed, and simplified again.
Program with_sizes(const Program& program, const std::function<Size(const Size&)>& replace);
/// The program for one run, with fixed sizes.
Program specialize(const Program& program, SymbolValues values);

}  // namespace reprise::ir
