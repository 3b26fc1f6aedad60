// If, Loop and Scan.
#include <algorithm>

#include "ops/loop.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

Results branch(const Call& call) {
  return call.run(call.known_integer(call[0]) != 0 ? "then_branch" : "else_branch", {});
}

/// What the body's outputs from number `first` on come to after no step.
std::vector<std::optional<Expr>> empty_stacks(const Call& call, std::size_t first) {
  const std::vector<onnx::ValueInfo>& outputs = call.graph("body").outputs;
  if (outputs.size() < first) invalid("the body has {} outputs, but needs at least {}", outputs.size(), first);
  std::vector<std::optional<Expr>> stacks;
  for (const onnx::ValueInfo& declared : std::span{outputs}.subspan(first)) {
    Shape shape = join({0}, declared.shape);
    std::ranges::replace(shape, -1, 0);
    stacks.push_back(declared.has_type ? std::optional{call.constant(Tensor{declared.type, shape})} : std::nullopt);
  }
  return stacks;
}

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

/// Whether the condition that a Loop's body gives can differ from step to step.
bool may_stop(const onnx::Graph& body) {
  const std::string_view source = source_of(body, 0);
  return source != body.inputs[1].name && !body.initializers.contains(source) &&
         std::ranges::find(body.captures, source) == body.captures.end() &&
         std::ranges::none_of(body.nodes, [&](const onnx::Node& node) { return makes(node, "Constant", source); });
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

/// What each step adds to a state that only counts, as the `i` of a `while` does.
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

Results loop(const Call& call) {
  const onnx::Graph& graph = call.graph("body");
  const Results initial = call.inputs(2);
  if (graph.inputs.size() != 2 + initial.size())
    invalid("the body has {} inputs, but is given {}", graph.inputs.size(), 2 + initial.size());
  Loop loop{.steps = call.has(0) ? call.known_integer(call[0]) : kEndless,
            .condition = call.has(1) ? call[1] : call.full(ElementType::boolean, {}, 1),
            .reads = call.captures("body"),
            .empty_stacks = empty_stacks(call, 1 + initial.size()),
            .may_stop = may_stop(graph)};
  // Some exporters hand weights and shapes from step to step. As states they would be copied, and unknown to the host.
  std::vector<std::size_t> changing;
  std::vector<std::optional<Expr>> increments;
  for (std::size_t i = 0; i < initial.size(); ++i) {
    const bool changes = source_of(graph, 1 + i) != graph.inputs[2 + i].name;
    (changes ? loop.states : loop.reads).push_back(initial[i]);
    if (changes) changing.push_back(i);
    increments.push_back(increment_of(call, i));
  }
  const auto with_unchanged = [&](const Results& values) {
    Results all = initial;
    for (std::size_t i = 0; i < changing.size(); ++i) all[changing[i]] = values[i];
    all.insert(all.end(), values.begin() + std::ssize(changing), values.end());
    return all;
  };
  loop.body = [&](Expr step, const Results& states) {
    // Some exporters declare these two as lists of one element.
    const auto shaped = [&](std::size_t input, Expr x) {
      return graph.inputs[input].shape.size() == 1 ? x.reshape({1}) : x;
    };
    Results arguments = with_unchanged(states);
    // The host can follow a counter through the steps once it is written as a function of their number.
    for (std::size_t i = 0; i < initial.size(); ++i) {
      if (increments[i] && !arguments[i].is_constant())
        arguments[i] = initial[i] + step.cast(initial[i].type()) * *increments[i];
    }
    arguments.insert(arguments.begin(), {shaped(0, step), shaped(1, call.full(ElementType::boolean, {}, 1))});
    const Results all = call.run("body", arguments);
    Results results{all[0]};
    for (const std::size_t i : changing) results.push_back(all[1 + i]);
    results.insert(results.end(), all.begin() + 1 + std::ssize(initial), all.end());
    return results;
  };
  return with_unchanged(lower_loop(call, loop));
}

/// Takes the initial states and the scanned inputs; gives the last states and the scanned outputs. `length` steps are
/// taken, or one for each element.
Results scan_once(const Call& call, const Results& values, std::optional<std::int64_t> length = {}) {
  const auto entry = [&](std::string_view name, std::size_t i) {
    const Ints list = call.integers(name, Ints{});
    if (!list.empty() && i >= list.size()) invalid("'{}' has too few entries", name);
    return list.empty() ? 0 : list[i];
  };
  const auto scanned = static_cast<std::size_t>(call.count("num_scan_inputs"));
  if (scanned > values.size()) invalid("'num_scan_inputs' is {}, but there are {} inputs", scanned, values.size());
  const std::size_t states = values.size() - scanned;
  Results sequences;
  for (std::size_t i = 0; i < scanned; ++i) {
    Expr x = values[states + i].move_axis(entry("scan_input_axes", i), 0);
    if (length) x = x.slice(0, 0, *length);
    sequences.push_back(entry(call.opset() < 9 ? "directions" : "scan_input_directions", i) != 0 ? x.flip(0) : x);
    if (x.extent(0) != sequences[0].extent(0)) invalid("the scanned inputs differ in length");
  }
  const auto body = [&](Expr step, Results arguments) {
    // A scan of no steps looks at one to find the shapes of its rows.
    for (const Expr x : sequences) arguments.push_back((x.extent(0) == 0 ? x.pad_axis(0, 0, 1, 0) : x).gather(0, step));
    return call.run("body", arguments);
  };
  Results reads = call.captures("body");
  reads.insert(reads.end(), sequences.begin(), sequences.end());
  Results results = lower_loop(call, {.steps = sequences[0].extent(0),
                                      .states = {values.begin(), values.end() - std::ssize(sequences)},
                                      .reads = reads,
                                      .body = body,
                                      .empty_stacks = empty_stacks(call, states)});
  for (std::size_t i = 0; states + i < results.size(); ++i) {
    Expr& y = results[states + i];
    y = (entry("scan_output_directions", i) != 0 ? y.flip(0) : y).move_axis(0, entry("scan_output_axes", i));
  }
  return results;
}

Results scan(const Call& call) {
  if (call.opset() >= 9) return scan_once(call, call.inputs());
  // Operator set 8 has a batch axis in front.
  const Ints lengths = call.has(0) ? call.known_integers(call[0].reshape({call[1].extent(0)})) : Ints{};
  const std::size_t states = call.input_count() - 1 - call.count("num_scan_inputs");
  require_within(call[1].extent(0), kMaxSteps, "scanned sequences");
  std::vector<Results> by_output;
  for (std::int64_t item = 0; item < call[1].extent(0); ++item) {
    Results values = call.inputs(1);
    for (Expr& value : values) value = value.at(0, item);
    const std::int64_t longest = values.back().extent(0);
    values = scan_once(call, values, lengths.empty() ? longest : lengths[item]);
    for (std::size_t i = states; i < values.size(); ++i)
      values[i] = values[i].pad_axis(0, 0, longest - values[i].extent(0), 0);
    by_output.resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) by_output[i].push_back(values[i]);
  }
  Results results;
  for (const Results& items : by_output) results.push_back(stack(items, 0));
  return results;
}

constexpr Operator kOperators[] = {
    {"If", 1, branch},
    {"Loop", kVariadic, loop},
    {"Scan", kVariadic, scan},
};

}  // namespace

Family control_operators() { return kOperators; }

}  // namespace reprise::ops
