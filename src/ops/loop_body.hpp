#pragma once

#include "ops/call.hpp"

/// What the nodes of a Loop's body show before they are lowered. States count from 0, and the body must have an input
/// and an output for each.
namespace reprise::ops {

/// Whether the condition that the body gives can differ from step to step.
bool may_stop(const onnx::Graph& body);
bool is_handed_on(const onnx::Graph& body, std::size_t state);
/// What each step adds to a state that only counts, as the `i` of a `while` does.
std::optional<Expr> increment_of(const Call& call, std::size_t state);
/// The axis of a state that each step appends to, and does not otherwise read.
std::optional<std::int64_t> appended_axis(const onnx::Graph& body, std::size_t state);

}  // namespace reprise::ops
