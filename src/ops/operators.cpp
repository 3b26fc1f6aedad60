#include "ops/operators.hpp"

#include "ops/families.hpp"

namespace reprise::ops {

const OperatorTable& operator_table() {
  static const OperatorTable table{
      // In onnx/
      activation_operators(),
      attention_operators(),
      control_operators(),
      convolution_operators(),
      einsum_operators(),
      elementwise_operators(),
      generator_operators(),
      indexing_operators(),
      linear_attention_operators(),
      loss_operators(),
      matmul_operators(),
      normalization_operators(),
      ordering_operators(),
      pooling_operators(),
      quantization_operators(),
      random_operators(),
      recurrent_operators(),
      reduction_operators(),
      resize_operators(),
      retired_operators(),
      sampling_operators(),
      scatter_operators(),
      sequence_operators(),
      shape_operators(),
      signal_operators(),
      slice_operators(),
      transposed_convolution_operators(),
      // In contrib/
      contrib_activation_operators(),
      contrib_normalization_operators(),
      contrib_quantization_operators(),
      contrib_rotary_embedding_operators(),
      diffusion_operators(),
      expert_operators(),
      fused_operators(),
      group_query_attention_operators(),
      multi_head_attention_operators(),
      ordered_operators(),
      position_bias_operators(),
      qlinear_operators(),
      quantized_layer_operators(),
      standardized_operators(),
  };
  return table;
}

Results lower_as(std::string_view name, const Call& call, std::vector<std::optional<Expr>> inputs) {
  const Operator& row = *operator_table().rows().at(name);
  const Call other = call.with_inputs(std::move(inputs));
  return row.one != nullptr ? Results{row.one(other)} : row.many(other);
}

}  // namespace reprise::ops
