#pragma once

#include "ops/common/operator.hpp"

/// Each file in onnx/ and contrib/ defines one family of operators. operators.cpp joins them into one table.
namespace reprise::ops {

// In onnx/
Family activation_operators();
Family attention_operators();
Family control_operators();
Family convolution_operators();
Family einsum_operators();
Family elementwise_operators();
Family generator_operators();
Family indexing_operators();
Family linear_attention_operators();
Family loss_operators();
Family matmul_operators();
Family normalization_operators();
Family ordering_operators();
Family pooling_operators();
Family quantization_operators();
Family random_operators();
Family recurrent_operators();
Family reduction_operators();
Family resize_operators();
Family retired_operators();
Family sampling_operators();
Family scatter_operators();
Family sequence_operators();
Family shape_operators();
Family signal_operators();
Family slice_operators();
Family transposed_convolution_operators();

// In contrib/
Family contrib_activation_operators();
Family contrib_normalization_operators();
Family contrib_quantization_operators();
Family contrib_rotary_embedding_operators();
Family diffusion_operators();
Family expert_operators();
Family fused_operators();
Family group_query_attention_operators();
Family multi_head_attention_operators();
Family ordered_operators();
Family position_bias_operators();
Family qlinear_operators();
Family quantized_layer_operators();
Family standardized_operators();

}  // namespace reprise::ops
