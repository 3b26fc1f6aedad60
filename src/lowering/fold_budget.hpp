#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/program.hpp"
#include "onnx/model.hpp"

namespace reprise::ops {

/// Keeps Limits::folded_bytes: counts each of a program's constants once, before the host computes it.
/// The program may grow between calls.
class FoldBudget {
 public:
  FoldBudget(const ir::Program& program, const onnx::Model& model) : program_{program}, model_{model} {}

  /// Counts what computing `value` takes, given the values in `known`.
  void count(ir::Value value, const std::map<ir::Value, Tensor>& known = {});
  /// Counts what the compiler will fold of the nodes that are new since the last call.
  void count_folded();
  void spend(double bytes);

 private:
  const ir::Program& program_;
  const onnx::Model& model_;
  std::vector<std::int64_t> footprints_;
  std::vector<bool> is_counted_;
  double spent_ = 0;
  std::optional<double> allowance_;  ///< What the model's weights add to the limit.
};

}  // namespace reprise::ops
