#include "lowering/engine.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "core/cancellation.hpp"
#include "core/limits.hpp"
#include "core/printable.hpp"
#include "core/tensor.hpp"
#include "lowering/nibbles.hpp"
#include "lowering/operator_table.hpp"
#include "lowering/refusal.hpp"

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

void NodeNames::add(const std::string& name) {
  numbers_.try_emplace(name, static_cast<int>(names_.size()));
  names_.push_back(name);
}

Engine::Engine(const OperatorTable& operators, const onnx::Model& model, const std::vector<InputSignature>& inputs,
               NodeNames& names, const Follow& follow, ir::SymbolValues symbol_values, Hardware hardware)
    : operators_{operators},
      model_{model},
      inputs_{inputs},
      names_{names},
      hardware_{hardware},
      symbols_{{symbol_values.begin(), symbol_values.end()}},
      budget_{builder_.program(), model},
      host_{builder_, inputs, budget_},
      segmenter_{builder_, model, host_, follow} {}

void Engine::run() && {
  const onnx::Graph& graph = model_.graph;
  if (inputs_.size() != graph.inputs.size()) {
    fail(ErrorCode::invalid_argument, "the model has {} inputs, but {} were given", graph.inputs.size(),
         inputs_.size());
  }
  Scope scope{.graph = &graph, .opset = standard_version(model_.opsets, kNewestOpset)};
  scope.values.reserve(graph.inputs.size() + graph.nodes.size());
  const std::vector<Dims> shapes = input_shapes();
  for (std::size_t i = 0; i < inputs_.size(); ++i) scope.values[graph.inputs[i].name] = read_input(i, shapes[i]);
  for (const onnx::ValueInfo& input : graph.optional_inputs) {
    if (!graph.initializers.contains(input.name)) scope.values[input.name] = NoValue{};
  }
  try {
    segmenter_.finish(write_outputs(run_graph(scope)));
  } catch (const Segmenter::Stop&) {
    return;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_model && error.code() != ErrorCode::invalid_argument) throw;
    throw Refusal{error, host_.take_assumptions()};
  }
}

std::vector<Dims> Engine::input_shapes() {
  std::vector<Dims> shapes;
  std::map<std::string_view, Dim> by_name;
  for (const InputSignature& input : inputs_) {
    const onnx::ValueInfo& declared = model_.graph.inputs[shapes.size()];
    check_limit(limits(), &Limits::rank, input.shape.size(), "the input '{}' has {} axes", declared.name,
                input.shape.size());
    Dims& shape = shapes.emplace_back(dims_of(input.shape));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!input.is_open(axis)) continue;
      const bool has_name = axis < declared.symbols.size() && !declared.symbols[axis].empty();
      const std::string name = has_name ? declared.symbols[axis] : fmt::format("{}[{}]", declared.name, axis);
      const bool is_open = input.ranges[axis] == kOpenExtent;
      shape[axis] = symbols_.add(printable(name), input.shape[axis], input.ranges[axis], !is_open);
      // Operators treat 0 and 1 specially, and a batch of one is worth kernels of its own.
      if (is_open && shape[axis] < 2) shape[axis].pin();
      // Files misuse the names, so this is a guard like any other.
      if (has_name) std::ignore = shape[axis] == by_name.try_emplace(declared.symbols[axis], shape[axis]).first->second;
    }
  }
  return shapes;
}

Expr Engine::read_input(std::size_t place, const Dims& shape) {
  const ElementType type = inputs_[place].type;
  check_size("the input", model_.graph.inputs[place].name, type, shape);
  const Slot slot = segmenter_.add_slot({SlotInfo::Role::input, type, sizes_of(shape), place});
  const ir::Value stored = is_nibble(type)
                               ? segmenter_.read(slot, ElementType::uint8, {ceil_div(element_count(shape), 2).size()})
                               : segmenter_.read(slot, unpacked_type(type), sizes_of(shape));
  return unpack_nibbles({builder_, stored}, type, shape);
}

void Engine::check_size(std::string_view role, std::string_view name, ElementType type, const Dims& shape) const {
  Shape example(shape.size());
  std::ranges::transform(shape, example.begin(), &Dim::example);
  reprise::check_size(limits(), role, name, type, example);
  // The guard holds the plan's other runs to the limit.
  const std::size_t most = std::min<std::size_t>(limits().tensor_bytes, kMaxElements) * 2 / bytes_of(type, 2);
  if (element_count(shape) > most)
    fail_limit(limits(), &Limits::tensor_bytes, fmt::format("{} '{}' is too large", role, name));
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

std::vector<Segmenter::Write> Engine::write_outputs(const AnyValues& results) {
  std::vector<Segmenter::Write> writes;
  for (const AnyValue& value : results) {
    const onnx::ValueInfo& declared = model_.graph.outputs[writes.size()];
    if (!std::holds_alternative<Expr>(value)) {
      const auto gives_it = [&](const onnx::Node& node) { return std::ranges::count(node.outputs, declared.name) > 0; };
      const auto source = std::ranges::find_if(model_.graph.nodes, gives_it);
      unsupported(
          fmt::format("{} as the model's output '{}'{}",
                      std::holds_alternative<Sequence>(value) ? "a sequence" : "an empty optional", declared.name,
                      source == model_.graph.nodes.end() ? "" : ", from node " + onnx::describe(*source) + ","));
    }
    const Expr result = as_tensor(value);
    if (declared.has_type && declared.type != result.onnx_type()) {
      invalid("the output '{}' is declared as {}, but the graph gives {}", declared.name, name_of(declared.type),
              name_of(result.onnx_type()));
    }
    const Slot slot =
        segmenter_.add_slot({SlotInfo::Role::output, result.onnx_type(), sizes_of(result.shape()), writes.size()});
    writes.push_back({pack_nibbles(result).value(), slot});
  }
  return writes;
}

Results Engine::captures(const onnx::Graph& graph, const Scope& outer) {
  Results values;
  for (const std::string& name : graph.captures) {
    if (const std::optional<AnyValue> value = look_up(name, outer)) add_parts(*value, values);
  }
  return values;
}

AnyValues Engine::run_subgraph(const onnx::Graph& graph, const Scope& outer, const AnyValues& arguments) {
  if (arguments.size() != graph.inputs.size()) {
    invalid("the subgraph has {} inputs, but is given {}", graph.inputs.size(), arguments.size());
  }
  Scope scope{&graph, &outer, outer.opset, outer.depth + 1, outer.function, outer.caller, outer.prefix};
  for (std::size_t i = 0; i < arguments.size(); ++i) scope.values[graph.inputs[i].name] = arguments[i];
  return run_graph(scope);
}

AnyValues Engine::run_function(const onnx::Function& function, const Call& call, const onnx::Node& node,
                               const Scope& outer) {
  if (call.input_count() > function.body.inputs.size()) invalid("it has more inputs than its function");
  Scope scope{.graph = &function.body,
              .opset = standard_version(function.opsets, outer.opset),
              .depth = outer.depth + 1,
              .function = &function,
              .caller = &call,
              .prefix = prefix_for(node, outer.prefix)};
  for (std::size_t i = 0; i < function.body.inputs.size(); ++i) {
    scope.values[function.body.inputs[i].name] = call.has(i) ? std::optional{call.any(i)} : std::nullopt;
  }
  return run_graph(scope);
}

AnyValues Engine::run_graph(Scope& scope) {
  check_limit(limits(), &Limits::nesting, scope.depth, "functions and subgraphs nest too deep");
  steps_ += 1 + std::ssize(scope.graph->nodes);
  check_limit(limits(), &Limits::nodes, steps_ - 1, "functions and loops come to too many nodes");
  tries_ += 1 + (scope.graph->inputs.size() + scope.graph->outputs.size()) / kNamesPerTry;
  check_effort();
  active_.push_back(&scope);
  for (; scope.position < scope.graph->nodes.size(); ++scope.position)
    run_node(scope.graph->nodes[scope.position], scope);
  active_.pop_back();
  AnyValues results;
  for (const onnx::ValueInfo& output : scope.graph->outputs) {
    const std::optional<AnyValue> value = look_up(output.name, scope);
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
    std::vector<std::optional<AnyValue>> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& input : node.inputs) inputs.push_back(look_up(input, scope));
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    const Call call{*this, scope, node, std::move(inputs)};
    const onnx::Function* function = function_for(model_, node);
    const AnyValues results =
        function != nullptr ? run_function(*function, call, node, scope) : operators_.apply(node, call);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      if (i >= results.size()) invalid("it names {} outputs, but gives {}", node.outputs.size(), results.size());
      scope.values[node.outputs[i]] = finish_output(results[i], node.outputs[i]);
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

AnyValue Engine::finish_output(AnyValue value, const std::string& name) {
  if (auto* tensor = std::get_if<Expr>(&value)) {
    check_size("its output", name, tensor->onnx_type(), tensor->shape());
    *tensor = fold(*tensor);
  } else if (const auto* sequence = std::get_if<Sequence>(&value)) {
    tries_ += sequence->size() / kNamesPerTry;
  }
  return value;
}

void Engine::set_origin(int origin) {
  origin_ = origin;
  builder_.set_origins(origin < 0 ? std::vector<int>{} : std::vector{origin});
}

std::optional<AnyValue> Engine::look_up(const std::string& name, const Scope& scope) {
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
/// Shape arithmetic becomes its formulas, so that a fixed extent of a symbolic shape is a constant too.
Expr Engine::fold(Expr x) {
  if (x.is_constant())
    return is_same(x.size(), 1) ? Expr{builder_, builder_.constant(evaluate(x))}.as(x.onnx_type()) : x;
  if (!is_small_integer(builder_[x.value()]) || host_.reads_data(x.value())) return x;
  std::optional<Dims> dims;
  try {
    dims = host_.formulas(x.value());
  } catch (const ir::Symbols::Unsteady&) {
    return x;  // Such as i < 5 in a loop's body, which the kernels can compute.
  }
  if (!dims) return x;
  const Expr table =
      Expr{builder_, builder_.table(sizes_of(*dims))}.cast(x.type()).reshape(x.shape()).as(x.onnx_type());
  return table.is_constant() ? fold(table) : table;
}

std::string Engine::symbol_name() const {
  const std::string& node = names_.all().at(origin_);
  return printable(node.substr(0, node.rfind(" (")));
}

Dims Engine::evaluate_dims(Expr x) {
  if (x.size().pin() == 0) return {};
  const std::vector<ir::Value> parts = host_.make_symbols_for(x.value(), symbol_name());
  if (!parts.empty()) {
    expect_cut();
    Results lists;
    for (const ir::Value part : parts) {
      const Expr numbers = Expr{builder_, part}.cast(ElementType::int64);
      lists.push_back(numbers.reshape({numbers.size()}));
    }
    read_back(concat(lists, 0).value());
    const Dims all = cut_for_dims();
    auto next = all.begin();
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const auto first = std::exchange(next, next + lists[i].size().pin());
      host_.learn(parts[i], Dims{first, next});
    }
  }
  return host_.formulas(x.value()).value();
}

/// Ends the open segment's work with writing `value` to the host.
void Engine::read_back(ir::Value value) {
  const Slot slot = segmenter_.slot_like(value, SlotInfo::Role::read_back);
  compute({{value, slot}});
  segmenter_.open().end = ReadBack{slot, host_.missing_for(value)};
}

Tensor Engine::evaluate(Expr x) {
  if (std::optional<Tensor> value = host_.find(x.value())) return *value;
  expect_cut();
  read_back(x.value());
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
      Results parts;
      if (const std::optional<AnyValue>& value = scope->values.at(name)) add_parts(*value, parts);
      std::erase_if(parts, [&](Expr x) { return x.is_constant() || builder_[x.value()].op == ir::Op::input; });
      for (const Expr x : parts) live.push_back(x.value());
      return parts.empty();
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

Dims Engine::cut_for_dims() {
  segmenter_.open().answer_defines_symbols = true;
  const Tensor answer = cut();
  return symbols_.add_numbers(symbol_name(), answer.values<std::int64_t>());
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
  } catch (const ir::Symbols::Unsteady&) {  // NOLINT(bugprone-empty-catch): as for the next
  } catch (const CutNeeded&) {              // NOLINT(bugprone-empty-catch): `is_done` stays false
  }
  active_.resize(depth);
  set_origin(origin);
  // Restore the count instead of decrementing it: `work` may have caught an error thrown inside a nested trial.
  trials_ = trials;
  if (is_done) return true;
  segmenter_.roll_back(mark);
  steps_ = steps;
  return false;
}

void lower(const OperatorTable& operators, const onnx::Model& model, const std::vector<InputSignature>& inputs,
           NodeNames& names, const Follow& follow, ir::SymbolValues symbol_values, Hardware hardware) {
  model.files.require_unchanged();
  Engine{operators, model, inputs, names, follow, symbol_values, hardware}.run();
}

}  // namespace reprise::lowering
