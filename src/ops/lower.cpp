#include "ops/lower.hpp"

#include "ops/operators.hpp"

namespace reprise::ops {

void require_supported(const onnx::Model& model) { lowering::require_supported(operator_table(), model); }

void lower(const onnx::Model& model, const std::vector<InputSignature>& inputs, NodeNames& names, const Follow& follow,
           ir::SymbolValues symbol_values, lowering::Hardware hardware) {
  lowering::lower(operator_table(), model, inputs, names, follow, symbol_values, hardware);
}

}  // namespace reprise::ops
