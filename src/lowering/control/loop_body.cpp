#include "lowering/control/loop_body.hpp"

#include <algorithm>

#include "onnx/order.hpp"

namespace reprise::lowering {

LoopBody::LoopBody(const Call& call) : call_{call}, graph_{call.graph("body")} {
  for (const onnx::ValueInfo& output : graph_.outputs) ++reads_[output.name];
  for (const onnx::Node& node : graph_.nodes) {
    for (const std::string_view name : onnx::names_read_by(node)) ++reads_[name];
    if (!node.domain.empty() || node.outputs.size() != 1 || node.outputs[0].empty()) continue;
    if (node.inputs.empty() && node.op_type != "Constant") continue;
    makers_[node.outputs[0]] = &node;
    if (node.op_type == "Identity") sources_.emplace(node.outputs[0], source_of(node.inputs[0]));
  }
}

const onnx::Node* LoopBody::maker_of(std::string_view name, std::string_view type) const {
  const auto maker = makers_.find(name);
  return maker != makers_.end() && maker->second->op_type == type ? maker->second : nullptr;
}

const onnx::Node* LoopBody::private_maker_of(std::string_view name, std::string_view type) const {
  while (is_read_once(name) && sources_.contains(name)) name = makers_.at(name)->inputs[0];
  return is_read_once(name) ? maker_of(name, type) : nullptr;
}

std::string_view LoopBody::source_of(std::string_view name) const {
  const auto source = sources_.find(name);
  return source == sources_.end() ? name : source->second;
}

std::optional<Expr> LoopBody::constant_named(const std::string& name) const {
  if (const auto weight = graph_.initializers.find(name); weight != graph_.initializers.end())
    return call_.weight(weight->second);
  if (const onnx::Node* node = maker_of(name, "Constant"); node != nullptr && !node->attributes.empty()) {
    const onnx::Attribute& value = node->attributes.begin()->second;
    if (const auto* tensor = std::get_if<Tensor>(&value)) return call_.weight(*tensor);
    if (const auto* number = std::get_if<std::int64_t>(&value)) return call_.table(Ints{*number}).reshape({});
  }
  if (!std::ranges::binary_search(graph_.captures, name)) return std::nullopt;
  const std::optional<AnyValue> value = call_.captured(name);
  const Expr* tensor = value ? std::get_if<Expr>(&*value) : nullptr;
  return tensor != nullptr && tensor->is_constant() ? std::optional{*tensor} : std::nullopt;
}

bool LoopBody::may_stop() const {
  std::string_view source = source_of(graph_.outputs[0].name);
  while (const onnx::Node* cast = maker_of(source, "Cast")) source = source_of(cast->inputs[0]);
  return source != graph_.inputs[1].name && !graph_.initializers.contains(source) &&
         std::ranges::find(graph_.captures, source) == graph_.captures.end() && maker_of(source, "Constant") == nullptr;
}

bool LoopBody::is_invariant(std::size_t state) const {
  return source_of(graph_.outputs[1 + state].name) == graph_.inputs[2 + state].name;
}

std::optional<Expr> LoopBody::increment_of(std::size_t state) const {
  const Expr start = call_[2 + state];
  const bool is_index = start.onnx_type() == ElementType::int32 || start.onnx_type() == ElementType::int64;
  if (!is_index || !start.is_constant() || start.size() != 1) return std::nullopt;
  const std::string_view next = source_of(graph_.outputs[1 + state].name);
  const bool subtracts = maker_of(next, "Sub") != nullptr;
  const onnx::Node* node = maker_of(next, subtracts ? "Sub" : "Add");
  if (node == nullptr || node->inputs.size() != 2) return std::nullopt;
  const std::string& counter = graph_.inputs[2 + state].name;
  const bool is_first = node->inputs[0] == counter;
  if (!is_first && (subtracts || node->inputs[1] != counter)) return std::nullopt;
  const std::optional<Expr> amount = constant_named(node->inputs[is_first ? 1 : 0]);
  if (!amount || amount->type() != start.type() || amount->size() != 1 || amount->rank() > start.rank())
    return std::nullopt;
  return subtracts ? 0 - *amount : *amount;
}

std::optional<std::int64_t> LoopBody::appended_axis(std::size_t state) const {
  const onnx::Node* join = private_maker_of(graph_.outputs[1 + state].name, "Concat");
  const std::string& before = graph_.inputs[2 + state].name;
  if (join == nullptr || join->inputs[0] != before || !is_read_once(before)) return std::nullopt;
  const auto attribute = join->attributes.find("axis");
  const auto* axis = attribute == join->attributes.end() ? nullptr : std::get_if<std::int64_t>(&attribute->second);
  return axis != nullptr ? std::optional{*axis} : std::nullopt;
}

bool LoopBody::is_appended_sequence(std::size_t state) const {
  std::string_view name = graph_.outputs[1 + state].name;
  while (const onnx::Node* insert = private_maker_of(name, "SequenceInsert")) {
    if (insert->inputs.size() > 2 && !insert->inputs[2].empty()) return false;
    name = insert->inputs[0];
    if (name == graph_.inputs[2 + state].name) return is_read_once(name);
  }
  return false;
}

}  // namespace reprise::lowering
