// If, Loop and Scan.
#include <algorithm>

#include "lowering/control/loop.hpp"
#include "lowering/control/loop_body.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Results branch(const Call& call) {
  return call.run(call.known_integer(call[0]) != 0 ? "then_branch" : "else_branch", {});
}

/// The stacked results of a loop with no iterations, for the body's outputs from number `first` on.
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

/// Turns an ONNX Loop node into a lowering::Loop. It classifies each state as invariant, appended to, or changing.
class LoopNode {
 public:
  /// With `as_rows`, what each iteration appends to a state becomes a row output, so that the state's shape stays
  /// fixed.
  LoopNode(const Call& call, bool as_rows) : call_{call}, graph_{call.graph("body")}, initial_{call.inputs(2)} {
    if (graph_.inputs.size() != 2 + initial_.size())
      invalid("the body has {} inputs, but is given {}", graph_.inputs.size(), 2 + initial_.size());
    loop_ = {.steps = call.has(0) ? call.known_dim(call[0]) : kEndless,
             .condition = call.has(1) ? call[1] : call.full(ElementType::boolean, {}, 1),
             .reads = call.captures("body"),
             .body = [this](Expr number, const Results& states) { return step(number, states); },
             .empty_stacks = empty_stacks(call, 1 + initial_.size())};
    const LoopBody body{call};
    loop_.may_stop = body.may_stop();
    for (std::size_t i = 0; i < initial_.size(); ++i) {
      increments_.push_back(body.increment_of(i));
      if (const auto axis = as_rows ? body.appended_axis(i) : std::nullopt) {
        appended_.emplace_back(i, initial_[i].axis(*axis));
        loop_.empty_stacks.emplace_back();
      } else if (body.is_invariant(i)) {
        // Read an invariant state from outside. As a state, it would be copied in every iteration and be unknown to the
        // host.
        loop_.reads.push_back(initial_[i]);
      } else {
        changing_.push_back(i);
        loop_.states.push_back(initial_[i]);
      }
    }
  }
  LoopNode(const LoopNode&) = delete;
  LoopNode& operator=(const LoopNode&) = delete;

  const Loop& loop() const { return loop_; }
  bool appends() const { return !appended_.empty(); }

  /// The node's outputs, from the loop's.
  Results outputs(const Results& results) const {
    Results all = with_unchanged(results);
    for (auto entry = appended_.rbegin(); entry != appended_.rend(); ++entry, all.pop_back()) {
      const auto [i, axis] = *entry;
      all[i] = concat({initial_[i], all.back().move_axis(0, axis).merge(axis, axis + 2)}, axis);
    }
    return all;
  }

 private:
  Results with_unchanged(const Results& values) const {
    Results all = initial_;
    for (std::size_t i = 0; i < changing_.size(); ++i) all[changing_[i]] = values[i];
    all.insert(all.end(), values.begin() + std::ssize(changing_), values.end());
    return all;
  }

  Results step(Expr number, const Results& states) const {
    Results arguments = with_unchanged(states);
    // Rewrite induction variables as functions of the iteration number, so that the host can compute their values.
    for (std::size_t i = 0; i < initial_.size(); ++i) {
      if (increments_[i] && !arguments[i].is_constant())
        arguments[i] = initial_[i] + number.cast(initial_[i].type()) * *increments_[i];
    }
    for (const auto& [i, axis] : appended_) arguments[i] = initial_[i].slice(axis, 0, 0);
    // Some exporters declare these two as lists of one element.
    const auto shaped = [&](std::size_t input, Expr x) {
      return graph_.inputs[input].shape.size() == 1 ? x.reshape({1}) : x;
    };
    arguments.insert(arguments.begin(), {shaped(0, number), shaped(1, call_.full(ElementType::boolean, {}, 1))});
    const Results all = call_.run("body", arguments);
    Results results{all[0]};
    for (const std::size_t i : changing_) results.push_back(all[1 + i]);
    results.insert(results.end(), all.begin() + 1 + std::ssize(initial_), all.end());
    for (const auto& [i, axis] : appended_) results.push_back(all[1 + i]);
    return results;
  }

  const Call& call_;
  const onnx::Graph& graph_;
  Results initial_;
  Loop loop_;
  std::vector<std::size_t> changing_;
  std::vector<std::optional<Expr>> increments_;
  std::vector<std::pair<std::size_t, std::int64_t>> appended_;  ///< Each state with its axis.
};

Results loop(const Call& call) {
  // Appended pieces can be rows only if they all have one shape, and only a Repeat guarantees that.
  if (const LoopNode node{call, true}; node.appends()) {
    if (const std::optional<Results> results = lower_repeat(call, node.loop())) return node.outputs(*results);
  }
  const LoopNode node{call, false};
  return node.outputs(lower_loop(call, node.loop()));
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
      {"If", 1, kAll, 1, branch},
      {"Loop", 1, kAll, kVariadic, loop},
      {"Scan", 8, kAll, kVariadic, scan},
  };
  return kOperators;
}

}  // namespace reprise::ops
