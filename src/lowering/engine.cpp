#include "lowering/engine.hpp"

#include <algorithm>
#include <utility>

#include "core/cancellation.hpp"
#include "core/limits.hpp"
#include "core/tensor.hpp"
#include "lowering/nibbles.hpp"
#include "lowering/operator_table.hpp"

namespace reprise::lowering {
namespace {

/// Looking up this many names takes about as long as lowering one node.
constexpr std::size_t kNamesPerTry = 16;

std::int64_t standard_version(const onnx::Opsets& opsets, std::int64_t fallback) {
  const auto entry = opsets.find("");
  return entry == opsets.end() ? fallback : entry->second;
}

/// The prefix for node names inside a function: the chain of calls that led to it. A long chain keeps only its end.
std::string prefix_for(const onnx::Node& call, const std::string& outer) {
  const std::string all = outer + onnx::shortened(call.name.empty() ? call.op_type : call.name) + "/";
  return all.substr(all.size() - std::min(all.size(), onnx::kLongestName));
}

}  // namespace

int NodeNames::number(const std::string& name) {
  const auto [entry, is_new] = numbers_.try_emplace(name, static_cast<int>(names_.size()));
  if (is_new) names_.push_back(name);
  return entry->second;
}

Engine::Engine(const OperatorTable& operators, const onnx::Model& model, const std::vector<InputSignature>& inputs,
               NodeNames& names, const Follow& follow)
    : operators_{operators},
      model_{model},
      inputs_{inputs},
      names_{names},
      budget_{builder_.program(), model},
      host_{builder_.program(), inputs, budget_},
      segmenter_{builder_, model, host_, follow} {}

Assumptions Engine::run() && {
  const onnx::Graph& graph = model_.graph;
  if (inputs_.size() != graph.inputs.size()) {
    fail(ErrorCode::invalid_argument, "the model has {} inputs, but {} were given", graph.inputs.size(),
         inputs_.size());
  }
  Scope scope{.graph = &graph, .opset = standard_version(model_.opsets, kNewestOpset)};
  scope.values.reserve(graph.inputs.size() + graph.nodes.size());
  for (std::size_t i = 0; i < inputs_.size(); ++i) scope.values[graph.inputs[i].name] = read_input(i);
  try {
    const std::vector<Segmenter::Write> outputs = write_outputs(run_graph(scope));
    Assumptions assumptions = host_.assumptions();
    segmenter_.finish(outputs);
    return assumptions;
  } catch (const Segmenter::Stop&) {
    return host_.assumptions();
  }
}

Expr Engine::read_input(std::size_t place) {
  const auto& [type, shape, value] = inputs_[place];
  check_size(limits(), "the input", model_.graph.inputs[place].name, type, shape);
  const SlotInfo info{SlotInfo::Role::input, type, shape, place};
  const Slot slot = segmenter_.add_slot(info);
  const ir::Value stored = is_nibble(type)
                               ? segmenter_.read(slot, ElementType::uint8, {static_cast<std::int64_t>(info.bytes())})
                               : segmenter_.read(slot, type, shape);
  return unpack_nibbles({builder_, stored}, type, shape);
}

/// Bounds the time that lowering takes. Counting ONNX nodes is not enough: one Det becomes thousands of primitives, and
/// a loop's body may be lowered several times, in different ways.
void Engine::check_effort() const {
  constexpr std::size_t kEffortPerNode = 8;
  constexpr std::size_t kAlwaysAllowed = 1 << 16;
  const std::size_t effort = tries_ + builder_.program().nodes.size();
  if (effort <= kAlwaysAllowed) return;
  check_limit(limits(), &Limits::nodes, effort / kEffortPerNode, "lowering is the work of too many nodes");
}

std::vector<Segmenter::Write> Engine::write_outputs(const Results& results) {
  std::vector<Segmenter::Write> writes;
  for (const Expr result : results) {
    const onnx::ValueInfo& declared = model_.graph.outputs[writes.size()];
    if (declared.has_type && declared.type != result.onnx_type()) {
      invalid("the output '{}' is declared as {}, but the graph gives {}", declared.name, name_of(declared.type),
              name_of(result.onnx_type()));
    }
    const Slot slot = segmenter_.add_slot({SlotInfo::Role::output, result.onnx_type(), result.shape(), writes.size()});
    writes.push_back({pack_nibbles(result).value(), slot});
  }
  return writes;
}

Results Engine::captures(const onnx::Graph& graph, const Scope& outer) {
  Results values;
  for (const std::string& name : graph.captures) {
    if (const std::optional<Expr> value = look_up(name, outer)) values.push_back(*value);
  }
  return values;
}

Results Engine::run_subgraph(const onnx::Graph& graph, const Scope& outer, const Results& arguments) {
  if (arguments.size() != graph.inputs.size()) {
    invalid("the subgraph has {} inputs, but is given {}", graph.inputs.size(), arguments.size());
  }
  Scope scope{&graph, &outer, outer.opset, outer.depth + 1, outer.function, outer.caller, outer.prefix};
  for (std::size_t i = 0; i < arguments.size(); ++i) scope.values[graph.inputs[i].name] = arguments[i];
  return run_graph(scope);
}

Results Engine::run_function(const onnx::Function& function, const Call& call, const onnx::Node& node,
                             const Scope& outer) {
  if (call.input_count() > function.body.inputs.size()) invalid("it has more inputs than its function");
  Scope scope{.graph = &function.body,
              .opset = standard_version(function.opsets, outer.opset),
              .depth = outer.depth + 1,
              .function = &function,
              .caller = &call,
              .prefix = prefix_for(node, outer.prefix)};
  for (std::size_t i = 0; i < function.body.inputs.size(); ++i) {
    scope.values[function.body.inputs[i].name] = call.has(i) ? std::optional{call[i]} : std::nullopt;
  }
  return run_graph(scope);
}

Results Engine::run_graph(Scope& scope) {
  check_limit(limits(), &Limits::nesting, scope.depth, "functions and subgraphs nest too deep");
  steps_ += 1 + std::ssize(scope.graph->nodes);
  check_limit(limits(), &Limits::nodes, steps_ - 1, "functions and loops come to too many nodes");
  tries_ += 1 + (scope.graph->inputs.size() + scope.graph->outputs.size()) / kNamesPerTry;
  check_effort();
  active_.push_back(&scope);
  for (; scope.position < scope.graph->nodes.size(); ++scope.position)
    run_node(scope.graph->nodes[scope.position], scope);
  active_.pop_back();
  Results results;
  for (const onnx::ValueInfo& output : scope.graph->outputs) {
    const std::optional<Expr> value = look_up(output.name, scope);
    if (!value) invalid("the output '{}' has no value", output.name);
    results.push_back(*value);
  }
  return results;
}

void Engine::run_node(const onnx::Node& node, Scope& scope) {
  throw_if_cancelled();
  const std::string name = scope.prefix + onnx::describe(node);
  const int enclosing = origin_;
  set_origin(names_.number(name));
  node_start_ = static_cast<std::int32_t>(builder_.program().nodes.size());
  try {
    std::vector<std::optional<Expr>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& input : node.inputs) inputs.push_back(look_up(input, scope));
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    const Call call{*this, scope, node, std::move(inputs)};
    const onnx::Function* function = function_for(model_, node);
    const Results results =
        function != nullptr ? run_function(*function, call, node, scope) : operators_.apply(node, call);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      if (i >= results.size()) invalid("it names {} outputs, but gives {}", node.outputs.size(), results.size());
      check_size(limits(), "its output", node.outputs[i], results[i].onnx_type(), builder_[results[i].value()].shape);
      scope.values[node.outputs[i]] = fold(results[i]);
    }
    budget_.count_folded();
    tries_ += 1 + (node.inputs.size() + node.outputs.size()) / kNamesPerTry;
    check_effort();
  } catch (const std::bad_alloc&) {
    throw Error{ErrorCode::out_of_memory, fmt::format("node {}: no host memory to lower it", name), {}, name};
  } catch (const Error& error) {
    if (!error.node().empty()) throw;
    throw Error{error.code(), fmt::format("node {}: {}", name, error.what()), {}, name};
  }
  set_origin(enclosing);
}

void Engine::set_origin(int origin) {
  origin_ = origin;
  builder_.set_origins(origin < 0 ? std::vector<int>{} : std::vector{origin});
}

std::optional<Expr> Engine::look_up(const std::string& name, const Scope& scope) {
  if (name.empty()) return std::nullopt;
  for (const Scope* each = &scope; each != nullptr; each = each->outer) {
    if (const auto value = each->values.find(name); value != each->values.end()) return value->second;
    if (const auto weight = each->graph->initializers.find(name); weight != each->graph->initializers.end()) {
      return unpacked_weight(builder_, weight->second);
    }
  }
  invalid("nothing defines '{}'", name);
}

/// Folds a constant of one element at once, so that kernels get it as a literal and a Gather by it becomes a slice.
Expr Engine::fold(Expr x) {
  if (!x.is_constant() || x.size() != 1) return x;
  return Expr{builder_, builder_.constant(evaluate(x))}.as(x.onnx_type());
}

Tensor Engine::evaluate(Expr x) {
  if (std::optional<Tensor> value = host_.find(x.value())) return *value;
  expect_cut();
  const Slot slot = segmenter_.slot_like(x.value(), SlotInfo::Role::read_back);
  compute({{x.value(), slot}});
  segmenter_.open().end = ReadBack{slot, host_.missing_for(x.value())};
  Tensor answer = cut();
  host_.learn(x.value(), answer);
  return answer;
}

/// The values that later nodes will read. Missing one is safe: it is then computed a second time.
std::vector<ir::Value> Engine::live_values() {
  std::vector<ir::Value> live;
  for (Scope* scope : active_) {
    if (!scope->live) scope->live.emplace(*scope->graph);
    // Constants and inputs never need storing, so they are dropped from the list for good.
    scope->live->at(scope->position).remove_if([&](std::string_view name) {
      const std::optional<Expr>& x = scope->values.at(name);
      if (!x || x->is_constant() || builder_[x->value()].op == ir::Op::input) return true;
      live.push_back(x->value());
      return false;
    });
  }
  for (ir::Value value{node_start_}; value.id < std::ssize(builder_.program().nodes); ++value.id) {
    if (builder_[value].op == ir::Op::library_op) live.push_back(value);
  }
  return live;
}

void Engine::compute(std::vector<Segmenter::Write> writes, const Results& wanted) {
  std::vector<ir::Value> values(wanted.size());
  std::ranges::transform(wanted, values.begin(), &Expr::value);
  segmenter_.compute(std::move(writes), live_values(), values);
}

void Engine::expect_cut() const {
  if (trials_ > 0) throw CutNeeded{};
}

Tensor Engine::cut() {
  host_.stop_reading_inputs();
  return segmenter_.cut(origin_);
}

bool Engine::without_cuts(const std::function<bool()>& work) {
  const Segmenter::Mark mark = segmenter_.mark();
  const std::size_t depth = active_.size();
  const int origin = origin_;
  const std::int64_t steps = steps_;
  const int trials = trials_++;
  bool is_done = false;
  try {
    is_done = work();
  } catch (const CutNeeded&) {
    active_.resize(depth);
    set_origin(origin);
  }
  // Restore the count instead of decrementing it: `work` may have caught an error thrown inside a nested trial.
  trials_ = trials;
  if (is_done) return true;
  segmenter_.roll_back(mark);
  steps_ = steps;
  return false;
}

Assumptions lower(const OperatorTable& operators, const onnx::Model& model, const std::vector<InputSignature>& inputs,
                  NodeNames& names, const Follow& follow) {
  model.files.require_unchanged();
  Assumptions assumptions = Engine{operators, model, inputs, names, follow}.run();
  if (model.files.all.empty()) return assumptions;
  // Copy the constants out of the mapped files. Every replay evaluates the assumptions, and checking each time whether
  // a file has changed would be too slow.
  for (ir::Node& node : assumptions.program.nodes) {
    if (node.data) node.data = clone(*node.data);
  }
  return assumptions;
}

}  // namespace reprise::lowering
