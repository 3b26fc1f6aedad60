#include "ops/operators.hpp"

#include <algorithm>
#include <map>

#include "lowering/engine.hpp"

namespace reprise::ops {
namespace {

using Table = std::map<std::string_view, const Operator*>;

const Table& table() {
  static const Table all = [] {
    Table result;
    for (const Family family : {activation_operators(),
                                attention_operators(),
                                control_operators(),
                                convolution_operators(),
                                elementwise_operators(),
                                expert_operators(),
                                generator_operators(),
                                group_query_attention_operators(),
                                indexing_operators(),
                                linear_attention_operators(),
                                loss_operators(),
                                matmul_operators(),
                                multi_head_attention_operators(),
                                normalization_operators(),
                                ordering_operators(),
                                pooling_operators(),
                                quantization_operators(),
                                random_operators(),
                                recurrent_operators(),
                                reduction_operators(),
                                resize_operators(),
                                sampling_operators(),
                                scatter_operators(),
                                shape_operators(),
                                signal_operators(),
                                transposed_convolution_operators()}) {
      for (const Operator& each : family) result[each.name] = &each;
    }
    return result;
  }();
  return all;
}

std::string name_of(const onnx::Node& node) {
  return node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
}

}  // namespace

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, row] : table()) names.push_back(name);
  return names;
}

const Operator& operator_for(const onnx::Node& node, const Call& call) {
  const auto entry = table().find(name_of(node));
  if (entry == table().end()) unsupported("the operator " + name_of(node));
  const Operator& row = *entry->second;
  const auto last =
      std::find_if(node.inputs.rbegin(), node.inputs.rend(), [](const auto& name) { return !name.empty(); });
  if (const auto count = static_cast<std::size_t>(node.inputs.rend() - last); count > row.most_inputs)
    invalid("it has {} inputs, but takes at most {}", count, row.most_inputs);
  if (row.check != nullptr) row.check(call);
  return row;
}

Results apply(const onnx::Node& node, const Call& call) {
  const Operator& row = operator_for(node, call);
  return row.one != nullptr ? Results{row.one(call)} : row.many(call);
}

}  // namespace reprise::ops
