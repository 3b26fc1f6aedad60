#include "ops/loop_body.hpp"

#include <algorithm>

namespace reprise::ops {
namespace {

bool makes(const onnx::Node& node, std::string_view type, std::string_view name) {
  return node.op_type == type && node.domain.empty() && node.outputs.size() == 1 && node.outputs[0] == name;
}

/// The value of which the body's output is a copy.
std::string_view source_of(const onnx::Graph& body, std::size_t output) {
  std::string_view name = body.outputs[output].name;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    const bool copies = makes(*node, "Identity", name) || (output == 0 && makes(*node, "Cast", name));
    if (copies && !node->inputs.empty()) name = node->inputs[0];
  }
  return name;
}

/// The value of a name in the body, if it is a constant there or outside.
std::optional<Expr> constant_named(const Call& call, const std::string& name) {
  const onnx::Graph& body = call.graph("body");
  if (const auto weight = body.initializers.find(name); weight != body.initializers.end())
    return call.weight(weight->second);
  for (const onnx::Node& node : body.nodes) {
    if (!makes(node, "Constant", name) || node.attributes.empty()) continue;
    const onnx::Attribute& value = node.attributes.begin()->second;
    if (const auto* tensor = std::get_if<Tensor>(&value)) return call.weight(*tensor);
    if (const auto* number = std::get_if<std::int64_t>(&value)) return call.table(Ints{*number}).reshape({});
  }
  const Results outside = call.captures("body");
  const auto place = std::ranges::find(body.captures, name);
  if (place == body.captures.end() || outside.size() != body.captures.size()) return std::nullopt;
  const Expr value = outside[place - body.captures.begin()];
  return value.is_constant() ? std::optional{value} : std::nullopt;
}

std::ptrdiff_t reads_of(const onnx::Graph& body, std::string_view name) {
  std::ptrdiff_t reads = std::ranges::count(body.outputs, name, &onnx::ValueInfo::name);
  for (const onnx::Node& node : body.nodes) {
    reads += std::ranges::count(node.inputs, name);
    for (const auto& [key, attribute] : node.attributes) {
      if (const auto* inner = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute))
        reads += std::ranges::count((*inner)->captures, name);
    }
  }
  return reads;
}

}  // namespace

bool may_stop(const onnx::Graph& body) {
  const std::string_view source = source_of(body, 0);
  return source != body.inputs[1].name && !body.initializers.contains(source) &&
         std::ranges::find(body.captures, source) == body.captures.end() &&
         std::ranges::none_of(body.nodes, [&](const onnx::Node& node) { return makes(node, "Constant", source); });
}

bool is_handed_on(const onnx::Graph& body, std::size_t state) {
  return source_of(body, 1 + state) == body.inputs[2 + state].name;
}

std::optional<Expr> increment_of(const Call& call, std::size_t state) {
  const Expr start = call[2 + state];
  const bool is_index = start.onnx_type() == ElementType::int32 || start.onnx_type() == ElementType::int64;
  if (!is_index || !start.is_constant() || start.size() != 1) return std::nullopt;
  const onnx::Graph& body = call.graph("body");
  const std::string_view next = source_of(body, 1 + state);
  const std::string& counter = body.inputs[2 + state].name;
  for (const onnx::Node& node : body.nodes) {
    const bool subtracts = makes(node, "Sub", next);
    if ((!subtracts && !makes(node, "Add", next)) || node.inputs.size() != 2) continue;
    const bool is_first = node.inputs[0] == counter;
    if (!is_first && (subtracts || node.inputs[1] != counter)) continue;
    const std::optional<Expr> amount = constant_named(call, node.inputs[is_first ? 1 : 0]);
    if (amount && amount->type() == start.type() && amount->size() == 1 && amount->rank() <= start.rank())
      return subtracts ? 0 - *amount : *amount;
  }
  return std::nullopt;
}

std::optional<std::int64_t> appended_axis(const onnx::Graph& body, std::size_t state) {
  const std::string& before = body.inputs[2 + state].name;
  std::string_view name = body.outputs[1 + state].name;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    const bool joins = makes(*node, "Concat", name);
    if ((!joins && !makes(*node, "Identity", name)) || node->inputs.empty()) continue;
    if (reads_of(body, name) != 1) return std::nullopt;
    name = node->inputs[0];
    if (!joins) continue;
    const auto attribute = node->attributes.find("axis");
    const auto* axis = attribute == node->attributes.end() ? nullptr : std::get_if<std::int64_t>(&attribute->second);
    return axis != nullptr && name == before && reads_of(body, before) == 1 ? std::optional{*axis} : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace reprise::ops
