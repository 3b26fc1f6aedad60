#pragma once

#include <functional>
#include <map>

#include "ir/program.hpp"

namespace reprise::ir {

/// Computes values on the host: shapes during lowering, weights in the layout that kernels read, and reference results
/// in tests. Their sizes must be fixed: see specialize(). It caches every result. The program may grow between calls.
class Evaluator {
 public:
  /// Gives the value of the program's input number `index`, or throws.
  using Inputs = std::function<Tensor(std::int64_t index)>;

  explicit Evaluator(const Program& program, Inputs inputs = {}) : program_{program}, inputs_{std::move(inputs)} {}

  /// The result may share its elements with a constant, an input or another result: do not write to it.
  Tensor evaluate(Value value);
  /// Sets the value's result, so that it is not computed.
  void provide(Value value, Tensor result) { results_.insert_or_assign(value, std::move(result)); }

 private:
  const Program& program_;
  Inputs inputs_;
  std::map<Value, Tensor> results_;
};

/// Computes one node from its operands' results. The node must not be an input.
Tensor evaluate_node(const Node& node, const std::vector<Tensor>& operands);

}  // namespace reprise::ir
