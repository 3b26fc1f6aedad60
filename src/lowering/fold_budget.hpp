#pragma once

#include <optional>
#include <vector>

#include "ir/program.hpp"
#include "onnx/model.hpp"

namespace reprise::lowering {

/// Enforces Limits::folded_bytes, which bounds the memory and time of constant folding. Each constant is charged once,
/// before the host computes it. The program may grow between calls.
class FoldBudget {
 public:
  FoldBudget(const ir::Program& program, const onnx::Model& model) : program_{program}, model_{model} {}

  /// Charges for computing `value`.
  void count(ir::Value value);
  /// Charges for the nodes, added since the last call, that the compiler will fold.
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

}  // namespace reprise::lowering
