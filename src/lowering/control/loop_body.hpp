#pragma once

#include <unordered_map>

#include "lowering/call.hpp"

namespace reprise::ops {

/// What the nodes of a Loop's body show before they are lowered. States count from 0, and the body must have an input
/// and an output for each.
class LoopBody {
 public:
  explicit LoopBody(const Call& call);

  /// Whether the condition that the body gives can differ from step to step.
  bool may_stop() const;
  bool is_handed_on(std::size_t state) const;
  /// What each step adds to a state that only counts, as the `i` of a `while` does.
  std::optional<Expr> increment_of(std::size_t state) const;
  /// The axis of a state that each step appends to, and does not otherwise read.
  std::optional<std::int64_t> appended_axis(std::size_t state) const;

 private:
  /// The standard node of this type whose one output is `name`, or null.
  const onnx::Node* maker_of(std::string_view name, std::string_view type) const;
  /// The value of which `name` is a copy.
  std::string_view source_of(std::string_view name) const;
  /// The value of a name in the body, if it is a constant there or outside.
  std::optional<Expr> constant_named(const std::string& name) const;

  const Call& call_;
  const onnx::Graph& graph_;
  Results outside_;
  std::unordered_map<std::string_view, const onnx::Node*> makers_;
  std::unordered_map<std::string_view, std::string_view> sources_;
  std::unordered_map<std::string_view, std::size_t> reads_;
};

}  // namespace reprise::ops
