#pragma once

#include <unordered_map>

#include "lowering/call.hpp"

namespace reprise::lowering {

/// Recognises common patterns in the ONNX nodes of a Loop's body, before they are lowered. The loop-carried states are
/// numbered from 0, and the body must have an input and an output for each.
class LoopBody {
 public:
  explicit LoopBody(const Call& call);

  /// Whether the body's condition output can change from one iteration to the next.
  bool may_stop() const;
  /// Whether the body passes the state through unchanged.
  bool is_invariant(std::size_t state) const;
  /// If the state is an induction variable, like the `i` of a `while` loop: what each iteration adds to it.
  std::optional<Expr> increment_of(std::size_t state) const;
  /// If each iteration appends to the state with Concat and does not otherwise read it: the axis.
  std::optional<std::int64_t> appended_axis(std::size_t state) const;
  /// Whether the state is a sequence that each iteration appends to, and does not otherwise read.
  bool is_appended_sequence(std::size_t state) const;

 private:
  bool is_read_once(std::string_view name) const { return reads_.contains(name) && reads_.at(name) == 1; }
  /// Like maker_of(), through Identity nodes, but null if any other node reads a name on the way.
  const onnx::Node* private_maker_of(std::string_view name, std::string_view type) const;
  /// The standard node of this type whose one output is `name`, or null.
  const onnx::Node* maker_of(std::string_view name, std::string_view type) const;
  /// Follows Identity nodes back from `name`.
  std::string_view source_of(std::string_view name) const;
  /// The value of a name in the body, if it is a constant there or outside.
  std::optional<Expr> constant_named(const std::string& name) const;

  const Call& call_;
  const onnx::Graph& graph_;
  std::unordered_map<std::string_view, const onnx::Node*> makers_;
  std::unordered_map<std::string_view, std::string_view> sources_;
  std::unordered_map<std::string_view, std::size_t> reads_;
};

}  // namespace reprise::lowering
