#include "ops/lowering.hpp"

#include <algorithm>
#include <utility>

#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

/// Bounds what nested loops and functions can multiply to.
constexpr std::int64_t kMaxNodes = 500'000;

std::int64_t standard_version(const onnx::Opsets& opsets, std::int64_t fallback) {
  const auto entry = opsets.find("");
  return entry == opsets.end() ? fallback : entry->second;
}

}  // namespace

const onnx::Function* function_for(const onnx::Model& model, const onnx::Node& node) {
  const auto found = std::ranges::find_if(model.functions, [&](const onnx::Function& function) {
    return function.name == node.op_type && function.domain == node.domain && function.overload == node.overload;
  });
  return found == model.functions.end() ? nullptr : &*found;
}

Lowering::Lowering(const onnx::Model& model, const std::vector<InputSignature>& inputs)
    : model_{model},
      inputs_{inputs},
      evaluator_{builder_.program(), [this](std::int64_t index) { return read_input(index); }} {}

Lowered Lowering::run() && {
  const onnx::Graph& graph = model_.graph;
  if (inputs_.size() != graph.inputs.size()) {
    fail(ErrorCode::invalid_argument, "the model has {} inputs, but {} were given", graph.inputs.size(),
         inputs_.size());
  }
  Scope scope{.graph = &graph, .opset = standard_version(model_.opsets, kNewestOpset)};
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    scope.values[graph.inputs[i].name] = Expr{builder_, builder_.input(inputs_[i].type, inputs_[i].shape)};
  }
  std::vector<ir::Value> outputs;
  for (const Expr result : run_graph(scope)) {
    const onnx::ValueInfo& declared = graph.outputs[outputs.size()];
    if (declared.has_type && declared.type != result.type()) {
      invalid("the output '{}' is declared as {}, but the graph gives {}", declared.name, name_of(declared.type),
              name_of(result.type()));
    }
    outputs.push_back(result.value());
  }
  return {std::move(builder_).finish(outputs), {read_inputs_.begin(), read_inputs_.end()}, std::move(node_names_)};
}

Results Lowering::run_subgraph(const onnx::Graph& graph, const Scope& outer, const Results& arguments) {
  if (arguments.size() != graph.inputs.size()) {
    invalid("the subgraph has {} inputs, but is given {}", graph.inputs.size(), arguments.size());
  }
  Scope scope{&graph, &outer, outer.opset, outer.depth + 1, outer.function, outer.caller, outer.prefix};
  for (std::size_t i = 0; i < arguments.size(); ++i) scope.values[graph.inputs[i].name] = arguments[i];
  return run_graph(scope);
}

Results Lowering::run_function(const onnx::Function& function, const Call& call, const onnx::Node& node,
                               const Scope& outer) {
  if (call.input_count() > function.body.inputs.size()) invalid("it has more inputs than its function");
  Scope scope{.graph = &function.body,
              .opset = standard_version(function.opsets, outer.opset),
              .depth = outer.depth + 1,
              .function = &function,
              .caller = &call,
              .prefix = outer.prefix + (node.name.empty() ? node.op_type : node.name) + "/"};
  for (std::size_t i = 0; i < function.body.inputs.size(); ++i) {
    scope.values[function.body.inputs[i].name] = call.has(i) ? std::optional{call[i]} : std::nullopt;
  }
  return run_graph(scope);
}

Results Lowering::run_graph(Scope& scope) {
  require_within(scope.depth, onnx::kMaxNesting, "levels of functions and subgraphs");
  steps_ += 1 + std::ssize(scope.graph->nodes);
  require_within(steps_, kMaxNodes, "nodes, with loops unrolled and functions inlined,");
  for (const onnx::Node& node : scope.graph->nodes) run_node(node, scope);
  Results results;
  for (const onnx::ValueInfo& output : scope.graph->outputs) {
    const std::optional<Expr> value = look_up(output.name, scope);
    if (!value) invalid("the output '{}' has no value", output.name);
    results.push_back(*value);
  }
  return results;
}

void Lowering::run_node(const onnx::Node& node, Scope& scope) {
  const std::string name = scope.prefix + onnx::describe(node);
  const auto [entry, is_new] = origins_.try_emplace(name, static_cast<int>(node_names_.size()));
  if (is_new) node_names_.push_back(name);
  const int enclosing = std::exchange(origin_, entry->second);
  builder_.set_origins({origin_});
  try {
    std::vector<std::optional<Expr>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& input : node.inputs) inputs.push_back(look_up(input, scope));
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    const Call call{*this, scope, node, std::move(inputs)};
    const onnx::Function* function = function_for(model_, node);
    const Results results = function != nullptr ? run_function(*function, call, node, scope) : apply(node, call);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      if (i >= results.size()) invalid("it names {} outputs, but gives {}", node.outputs.size(), results.size());
      require_within(results[i].rank(), onnx::kMaxRank, "axes");
      scope.values[node.outputs[i]] = fold(results[i]);
    }
  } catch (const Error& error) {
    if (!error.node().empty()) throw;
    throw Error{error.code(), fmt::format("node {}: {}", name, error.what()), {}, name};
  }
  origin_ = enclosing;
  builder_.set_origins(origin_ < 0 ? std::vector<int>{} : std::vector{origin_});
}

std::optional<Expr> Lowering::look_up(const std::string& name, const Scope& scope) {
  if (name.empty()) return std::nullopt;
  for (const Scope* each = &scope; each != nullptr; each = each->outer) {
    if (const auto value = each->values.find(name); value != each->values.end()) return value->second;
    if (const auto weight = each->graph->initializers.find(name); weight != each->graph->initializers.end()) {
      return Expr{builder_, builder_.weight(weight->second)};
    }
  }
  invalid("nothing defines '{}'", name);
}

/// One number becomes a constant node, which kernels take as a literal and Gather as a slice.
Expr Lowering::fold(Expr x) {
  if (!x.is_constant() || x.size() != 1) return x;
  return {builder_, builder_.constant(evaluator_.evaluate(x.value()))};
}

Tensor Lowering::evaluate(Expr x) {
  std::vector<ir::Value> pending{x.value()};
  while (!pending.empty()) {
    const ir::Value value = pending.back();
    pending.pop_back();
    const ir::Node& node = builder_[value];
    if (node.is_constant || !cleared_for_host_.insert(value).second) continue;
    if (node.size > kMaxShapeInput || node.op == ir::Op::contract) {
      unsupported("a shape, bound or condition that depends on tensor data");
    }
    pending.insert(pending.end(), node.operands.begin(), node.operands.end());
  }
  return evaluator_.evaluate(x.value());
}

Tensor Lowering::read_input(std::int64_t index) {
  const InputSignature& input = inputs_[index];
  if (element_count(input.shape) == 0) return {input.type, input.shape};
  if (!input.value) {
    fail(ErrorCode::invalid_argument, "the input '{}' decides a shape or a branch, so its value must be given",
         model_.graph.inputs[index].name);
  }
  read_inputs_.insert(index);
  // The program may keep parts of it, and outlives the caller's memory.
  Tensor copy{input.value->type(), input.value->shape()};
  std::ranges::copy(input.value->bytes(), copy.mutable_bytes().begin());
  return copy;
}

Lowered lower(const onnx::Model& model, const std::vector<InputSignature>& inputs) {
  return Lowering{model, inputs}.run();
}

}  // namespace reprise::ops
