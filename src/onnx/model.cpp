#include "onnx/model.hpp"

#include <algorithm>

namespace reprise::onnx {

const Function* function_for(const Model& model, const Node& node) {
  const auto wanted = std::tie(node.domain, node.op_type, node.overload);
  const auto found = std::ranges::lower_bound(model.functions, wanted, {}, &Function::key);
  return found != model.functions.end() && found->key() == wanted ? &*found : nullptr;
}

std::string describe(const Node& node) {
  const bool by_output = node.name.empty() && !node.outputs.empty();
  return std::string{by_output ? node.outputs[0] : node.name}.append(" (").append(node.op_type).append(")");
}

}  // namespace reprise::onnx
