// If, Loop and Scan.
#include <algorithm>

#include "lowering/control/conditional.hpp"
#include "lowering/engine.hpp"
#include "ops/families.hpp"
#include "ops/onnx/loop_node.hpp"

namespace reprise::ops {
namespace {

AnyValues branch(const Call& call) {
  if (call[0].size() == 1 && !call.engine().host().find(call[0].value())) {
    if (const std::optional<Results> results = lower_branches(call)) return {results->begin(), results->end()};
  }
  return call.run(call.known_integer(call[0]) != 0 ? "then_branch" : "else_branch", {});
}

/// Takes the initial states and the scanned inputs; gives the last states and the scanned outputs. `length` steps are
/// taken, or one for each element.
Results scan_once(const Call& call, const Results& values, const std::optional<Dim>& length = {}) {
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
    // A scan of length 0 still lowers one trial iteration to find its output shapes, so give it an element to read.
    for (const Expr x : sequences) arguments.push_back((x.extent(0) == 0 ? x.pad_axis(0, 0, 1, 0) : x).gather(0, step));
    return as_tensors(call.run("body", {arguments.begin(), arguments.end()}));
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
    const Dim longest = values.back().extent(0);
    values = scan_once(call, values, lengths.empty() ? longest : Dim{lengths[item]});
    for (std::size_t i = states; i < values.size(); ++i)
      values[i] = values[i].pad_axis(0, 0, longest - values[i].extent(0), 0);
    by_output.resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) by_output[i].push_back(values[i]);
  }
  Results results;
  for (const Results& items : by_output) results.push_back(stack(items, 0));
  return results;
}

}  // namespace

Family control_operators() {
  static constexpr Operator kOperators[] = {
      {"If", 1, kAllAndFloat8, 1, branch},
      {"Loop", 1, kAllAndFloat8, kVariadic, lower_loop_node},
      {"Scan", 8, kAllAndFloat8, kVariadic, scan},
  };
  return kOperators;
}

}  // namespace reprise::ops
