// ONNX's Loop in terms of lowering::Loop, whose states are tensors.
#include "ops/onnx/loop_node.hpp"

#include <algorithm>

#include "lowering/control/conditional.hpp"
#include "lowering/control/loop_body.hpp"
#include "lowering/engine.hpp"
#include "ops/common/sequence.hpp"

namespace reprise::ops {
namespace {

/// Turns a sequence or an optional into three tensors, which a loop can carry: a tag, the data, and a ragged stack's
/// shapes. The tag is empty, and its second extent says what the value is. So the host knows that in every iteration,
/// and a loop that it drives gets another head when the kind changes.
class Carrier {
 public:
  static constexpr std::ptrdiff_t kTensors = 3;

  /// In a loop that is unrolled, values need no packing, and the tag is a number in a list of them.
  Carrier(const Call& call, bool is_unrolled) : call_{call}, is_unrolled_{is_unrolled} {}

  Results pack(const AnyValue& value) {
    if (is_unrolled_) {
      listed_.push_back(value);
      return tagged(std::ssize(listed_) - 1);
    }
    if (const auto* tensor = std::get_if<Expr>(&value)) return tagged(kTensor, *tensor);
    if (std::holds_alternative<NoValue>(value)) return tagged(kNoValue);
    if (as_sequence(value).empty()) return tagged(kEmptySequence);
    const Stack all = as_one_stack(call_, as_sequence(value));
    return tagged(kStack + static_cast<std::int64_t>(all.ragged_axes), all.items, all.shapes);
  }

  AnyValue unpack(Results::const_iterator tensors) const {
    const std::int64_t tag = tensors[0].extent(1).pin();
    if (is_unrolled_) return listed_.at(tag);
    if (tag == kTensor) return tensors[1];
    if (tag == kNoValue) return NoValue{};
    if (tag == kEmptySequence) return Sequence{};
    return Sequence{{tensors[1], static_cast<std::uint64_t>(tag - kStack),
                     tag > kStack ? std::optional{tensors[2]} : std::nullopt}};
  }

 private:
  enum Tag : std::int64_t { kNoValue, kTensor, kEmptySequence, kStack };

  Results tagged(std::int64_t tag, std::optional<Expr> data = {}, std::optional<Expr> shapes = {}) const {
    const Expr nothing = call_.full(ElementType::boolean, {0}, 0);
    return {call_.full(ElementType::boolean, {0, tag}, 0), data.value_or(nothing), shapes.value_or(nothing)};
  }

  const Call& call_;
  bool is_unrolled_;
  AnyValues listed_;
};

/// Classifies each state as invariant, appended to, or changing. What an iteration appends can be a row output, so that
/// the state's shape stays fixed.
class LoopNode {
 public:
  struct Form {
    bool has_tensor_rows = false;
    bool has_sequence_rows = false;
    bool is_unrolled = false;
    bool counts_on_device = false;
  };

  LoopNode(const Call& call, Form form) : call_{call}, graph_{call.graph("body")}, carrier_{call, form.is_unrolled} {
    for (std::size_t i = 2; i < call.input_count(); ++i) initial_.push_back(call.any(i));
    if (graph_.inputs.size() != 2 + initial_.size())
      invalid("the body has {} inputs, but is given {}", graph_.inputs.size(), 2 + initial_.size());
    loop_ = {.steps = call.has(0) && !form.counts_on_device ? call.known_dim(call[0]) : kEndless,
             .condition = call.has(1) ? call[1] : call.full(ElementType::boolean, {}, 1),
             .reads = call.captures("body"),
             .body = [this](Expr number, const Results& states) { return step(number, states); },
             .empty_stacks = empty_stacks(call, 1 + initial_.size())};
    const LoopBody body{call};
    loop_.may_stop = body.may_stop();
    for (std::size_t i = 0; i < initial_.size(); ++i) {
      increments_.push_back(is_plain(i) ? body.increment_of(i) : std::nullopt);
      if (const auto axis = form.has_tensor_rows && is_plain(i) ? body.appended_axis(i) : std::nullopt) {
        appended_.emplace_back(i, as_tensor(initial_[i]).axis(*axis));
      } else if (form.has_sequence_rows && body.is_appended_sequence(i)) {
        appended_.emplace_back(i, std::nullopt);
      } else if (body.is_invariant(i)) {
        // Read an invariant state from outside. As a state, it would be copied in every iteration and be unknown to the
        // host.
        add_parts(initial_[i], loop_.reads);
      } else {
        changing_.push_back(i);
        carry(i, initial_[i], loop_.states);
      }
    }
    loop_.empty_stacks.resize(loop_.empty_stacks.size() + appended_.size());
  }
  LoopNode(const LoopNode&) = delete;
  LoopNode& operator=(const LoopNode&) = delete;

  const Loop& loop() const { return loop_; }
  bool appends() const { return !appended_.empty(); }
  bool carries_only_tensors() const { return loop_.states.size() == changing_.size(); }

  /// The node's outputs, from the loop's.
  AnyValues outputs(const Results& results) const {
    AnyValues all = states_from(results);
    auto rows = results.end() - std::ssize(appended_);
    all.insert(all.end(), results.begin() + std::ssize(loop_.states), rows);
    for (const auto& [i, axis] : appended_) {
      if (axis) {
        all[i] = concat({as_tensor(all[i]), rows->move_axis(0, *axis).merge(*axis, *axis + 2)}, *axis);
      } else {
        Sequence sequence = as_sequence(all[i]);
        append_all(sequence, rows->merge(0, 2));
        all[i] = sequence;
      }
      ++rows;
    }
    return all;
  }

 private:
  /// Whether the state is a tensor in every iteration.
  bool is_plain(std::size_t i) const {
    return std::holds_alternative<Expr>(initial_[i]) && !graph_.inputs[2 + i].is_optional &&
           !graph_.outputs[1 + i].is_optional;
  }

  void carry(std::size_t i, const AnyValue& value, Results& tensors) {
    tensors = join(std::move(tensors), is_plain(i) ? Results{as_tensor(value)} : carrier_.pack(value));
  }

  AnyValues states_from(const Results& tensors) const {
    AnyValues all = initial_;
    auto next = tensors.begin();
    for (const std::size_t i : changing_) {
      all[i] = is_plain(i) ? *next : carrier_.unpack(next);
      next += is_plain(i) ? 1 : Carrier::kTensors;
    }
    return all;
  }

  Expr row_of(const Sequence& added) const {
    // Rows are first tried where this gives the attempt up.
    if (!is_uniform(added)) call_.engine().expect_cut();
    return as_one_stack(call_, added).items;
  }

  Results step(Expr number, const Results& states) {
    AnyValues arguments = states_from(states);
    // Rewrite induction variables as functions of the iteration number, so that the host can compute their values.
    for (std::size_t i = 0; i < initial_.size(); ++i) {
      if (increments_[i] && !as_tensor(arguments[i]).is_constant())
        arguments[i] = as_tensor(initial_[i]) + number.cast(increments_[i]->type()) * *increments_[i];
    }
    for (const auto& [i, axis] : appended_)
      arguments[i] = axis ? AnyValue{as_tensor(initial_[i]).slice(*axis, 0, 0)} : Sequence{};
    // Some exporters declare these two as lists of one element.
    const auto shaped = [&](std::size_t input, Expr x) {
      return graph_.inputs[input].shape.size() == 1 ? x.reshape({1}) : x;
    };
    arguments.insert(arguments.begin(), {shaped(0, number), shaped(1, call_.full(ElementType::boolean, {}, 1))});
    const AnyValues all = call_.run("body", arguments);
    Results results{as_tensor(all[0])};
    for (const std::size_t i : changing_) carry(i, all[1 + i], results);
    for (std::size_t i = 1 + initial_.size(); i < all.size(); ++i) results.push_back(as_tensor(all[i]));
    for (const auto& [i, axis] : appended_)
      results.push_back(axis ? as_tensor(all[1 + i]) : row_of(as_sequence(all[1 + i])));
    return results;
  }

  const Call& call_;
  const onnx::Graph& graph_;
  Carrier carrier_;
  AnyValues initial_;
  Loop loop_;
  std::vector<std::size_t> changing_;
  std::vector<std::optional<Expr>> increments_;
  /// Each state with its axis, or with none if it is a sequence.
  std::vector<std::pair<std::size_t, std::optional<std::int64_t>>> appended_;
};

}  // namespace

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

AnyValues lower_loop_node(const Call& call) {
  if (call.has(0) && call[0].size() == 1 &&
      !call.engine().host().can_follow(call[0].cast(ElementType::int64).value())) {
    LoopNode node{call, {.counts_on_device = true}};
    if (const std::optional<Results> results = lower_while(call, node.loop(), call[0])) return node.outputs(*results);
  }
  // Appended pieces can be rows only if they all have one shape, which a Repeat guarantees.
  if (LoopNode node{call, {.has_tensor_rows = true, .has_sequence_rows = true}}; node.appends()) {
    if (const std::optional<Results> results = lower_repeat(call, node.loop())) return node.outputs(*results);
  }
  if (LoopNode unrolled{call, {.is_unrolled = true}}; !unrolled.carries_only_tensors()) {
    if (const std::optional<Results> results = lower_unrolled(call, unrolled.loop())) return unrolled.outputs(*results);
    LoopNode node{call, {.has_sequence_rows = true}};
    if (node.appends() && has_steady_rows(call, node.loop())) return node.outputs(lower_loop(call, node.loop()));
  }
  LoopNode node{call, {}};
  return node.outputs(lower_loop(call, node.loop()));
}

}  // namespace reprise::ops
