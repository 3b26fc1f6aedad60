// Control flow that the host can decide: a branch is chosen and a loop unrolled while lowering.
#include <algorithm>

#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

Results branch(const Call& call) {
  return call.run(call.known_integer(call[0]) != 0 ? "then_branch" : "else_branch", {});
}

/// The values that a body's outputs from number `first` on took in each step.
class ScanOutputs {
 public:
  ScanOutputs(const Call& call, std::size_t first) : call_{call}, first_{first} {
    const std::size_t count = call.graph("body").outputs.size();
    if (count < first) invalid("the body has {} outputs, but needs at least {}", count, first);
    steps_.resize(count - first);
  }

  std::size_t size() const { return steps_.size(); }
  void add(const Results& results) {
    for (std::size_t i = 0; i < size(); ++i) steps_[i].push_back(results[first_ + i]);
  }

  Expr stacked(std::size_t i) const {
    if (!steps_[i].empty()) return stack(steps_[i], 0);
    const onnx::ValueInfo& declared = call_.graph("body").outputs[first_ + i];
    if (!declared.has_type) unsupported("a loop of no steps whose body declares no output type");
    Shape shape = join({0}, declared.shape);
    std::ranges::replace(shape, -1, 0);
    return call_.full(declared.type, shape, 0);
  }

 private:
  const Call& call_;
  std::size_t first_;
  std::vector<Results> steps_;
};

Results loop(const Call& call) {
  Results states = call.inputs(2);
  ScanOutputs outputs{call, 1 + states.size()};
  const std::int64_t trips = call.has(0) ? call.known_integer(call[0]) : kMaxElements;
  Expr condition = call.has(1) ? call[1] : call.full(ElementType::boolean, {}, 1);
  for (std::int64_t step = 0; step < trips && call.known_integer(condition) != 0; ++step) {
    require_within(step + 1, kMaxSteps, "loop steps");
    Results arguments{call.full(ElementType::int64, {}, step), condition};
    arguments.insert(arguments.end(), states.begin(), states.end());
    const Results results = call.run("body", arguments);
    condition = results[0];
    std::copy_n(results.begin() + 1, states.size(), states.begin());
    outputs.add(results);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) states.push_back(outputs.stacked(i));
  return states;
}

/// Takes the initial states and the scanned inputs; gives the last states and the scanned outputs.
Results scan_once(const Call& call, Results values) {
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
    const Expr x = values[states + i].move_axis(entry("scan_input_axes", i), 0);
    sequences.push_back(entry(call.opset() < 9 ? "directions" : "scan_input_directions", i) != 0 ? x.flip(0) : x);
    if (x.extent(0) != sequences[0].extent(0)) invalid("the scanned inputs differ in length");
  }
  require_within(sequences[0].extent(0), kMaxSteps, "scan steps");
  ScanOutputs outputs{call, states};
  for (std::int64_t step = 0; step < sequences[0].extent(0); ++step) {
    for (std::size_t i = 0; i < scanned; ++i) values[states + i] = sequences[i].at(0, step);
    const Results results = call.run("body", values);
    std::copy_n(results.begin(), states, values.begin());
    outputs.add(results);
  }
  values.erase(values.begin() + static_cast<std::ptrdiff_t>(states), values.end());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Expr y = outputs.stacked(i);
    values.push_back(
        (entry("scan_output_directions", i) != 0 ? y.flip(0) : y).move_axis(0, entry("scan_output_axes", i)));
  }
  return values;
}

Results scan(const Call& call) {
  if (call.opset() >= 9) return scan_once(call, call.inputs());
  // Operator set 8 has a batch axis in front.
  if (call.has(0)) unsupported("Scan with sequence_lens");
  require_within(call[1].extent(0), kMaxSteps, "scanned sequences");
  std::vector<Results> by_output;
  for (std::int64_t item = 0; item < call[1].extent(0); ++item) {
    Results values = call.inputs(1);
    for (Expr& value : values) value = value.at(0, item);
    values = scan_once(call, values);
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
