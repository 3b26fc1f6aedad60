#include "onnx/model.hpp"

#include <algorithm>

#include "core/watched_file.hpp"

namespace reprise::onnx {

void MappedFiles::require_unchanged() const {
  for (const std::weak_ptr<const WatchedFile>& each : all) {
    if (const auto file = each.lock()) file->require_unchanged();
  }
}

Model with_inputs(Model model, std::span<const std::string> names) {
  Graph& graph = model.graph;
  for (const std::string& name : names) {
    const auto input = std::ranges::find(graph.optional_inputs, name, &ValueInfo::name);
    if (input == graph.optional_inputs.end()) continue;
    graph.inputs.push_back(std::move(*input));
    graph.optional_inputs.erase(input);
    graph.initializers.erase(name);
  }
  return model;
}

const Function* function_for(const Model& model, const Node& node) {
  const auto wanted = std::tie(node.domain, node.op_type, node.overload);
  const auto found = std::ranges::lower_bound(model.functions, wanted, {}, &Function::key);
  return found != model.functions.end() && found->key() == wanted ? &*found : nullptr;
}

std::string shortened(const std::string& name) {
  std::size_t size = kLongestName;
  if (name.size() <= size) return name;
  while (size > 0 && (name[size] & 0xc0) == 0x80) --size;  // Do not cut a UTF-8 character in two.
  return name.substr(0, size) + "...";
}

std::string describe(const Node& node) {
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return shortened(name) + " (" + shortened(node.op_type) + ")";
}

}  // namespace reprise::onnx
