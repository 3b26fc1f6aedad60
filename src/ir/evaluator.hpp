#pragma once

#include <functional>
#include <map>

#include "ir/program.hpp"

namespace reprise::ir {

/// Computes values on the host: shapes while lowering, weights in the layout that kernels read, and the reference in
/// tests. Results are kept for the evaluator's life. The program may grow between calls.
class Evaluator {
 public:
  /// Gives the value of the program's input number `index`, or throws.
  using Inputs = std::function<Tensor(std::int64_t index)>;

  explicit Evaluator(const Program& program, Inputs inputs = {}) : program_{program}, inputs_{std::move(inputs)} {}

  /// The result may share its elements with a constant, an input or another result: do not write to it.
  Tensor evaluate(Value value);
  /// Takes `result` for the value, in place of computing it.
  void provide(Value value, Tensor result) { results_.insert_or_assign(value, std::move(result)); }
  /// Drops every result that is not a constant's.
  void forget_variables();

 private:
  const Program& program_;
  Inputs inputs_;
  std::map<Value, Tensor> results_;
};

/// One node that is not an input.
Tensor evaluate_node(const Node& node, const std::vector<Tensor>& operands);

}  // namespace reprise::ir
