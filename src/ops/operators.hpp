#pragma once

#include <span>
#include <string>
#include <string_view>

#include "lowering/call.hpp"

namespace reprise::ops {

/// The newest version of the standard operator set whose meanings are implemented.
inline constexpr std::int64_t kNewestOpset = 29;
inline constexpr std::size_t kVariadic = -1;

/// A row of a family's table. One function serves all versions of the operator.
struct Operator {
  /// Refuses the forms that cannot be lowered. It sees attributes and outputs, and no input.
  using Check = void (*)(const Call&);

  constexpr Operator(std::string_view called, std::size_t inputs, Expr (*lower)(const Call&), Check first = nullptr)
      : name{called}, most_inputs{inputs}, one{lower}, check{first} {}
  constexpr Operator(std::string_view called, std::size_t inputs, Results (*lower)(const Call&), Check first = nullptr)
      : name{called}, most_inputs{inputs}, many{lower}, check{first} {}

  std::string_view name;  ///< "Add", or "com.microsoft.Gelu" outside the standard domain.
  std::size_t most_inputs;
  Expr (*one)(const Call&) = nullptr;
  Results (*many)(const Call&) = nullptr;
  Check check = nullptr;
};

using Family = std::span<const Operator>;

Family activation_operators();
Family attention_operators();
Family control_operators();
Family convolution_operators();
Family elementwise_operators();
Family expert_operators();
Family generator_operators();
Family group_query_attention_operators();
Family indexing_operators();
Family linear_attention_operators();
Family loss_operators();
Family matmul_operators();
Family multi_head_attention_operators();
Family normalization_operators();
Family ordering_operators();
Family pooling_operators();
Family quantization_operators();
Family random_operators();
Family recurrent_operators();
Family reduction_operators();
Family resize_operators();
Family sampling_operators();
Family scatter_operators();
Family shape_operators();
Family signal_operators();
Family transposed_convolution_operators();

/// Every operator's name, sorted.
std::vector<std::string_view> operator_names();

/// Throws unless the operator of the node's name takes its form.
const Operator& operator_for(const onnx::Node& node, const Call& call);

/// Lowers `node` with the operator of its name.
Results apply(const onnx::Node& node, const Call& call);

}  // namespace reprise::ops
