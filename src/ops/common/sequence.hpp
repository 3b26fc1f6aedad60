#pragma once

#include "ops/common/operator.hpp"

/// Work on sequences of tensors: see lowering::Stack.
namespace reprise::ops {

Dim length_of(const Sequence& sequence);
/// Adds the tensors that `items` has along its first axis, if any.
void append_all(Sequence& sequence, Expr items);
/// Adds the tensors of `other` from number `first` up to `end`.
void append_range(Sequence& sequence, const Sequence& other, const Dim& first, const Dim& end);

/// The tensor at `position`, which is in range.
Expr item_at(const Call& call, const Sequence& sequence, const Dim& position);
/// The same for a position that only the device may know. A negative one wraps, and one out of range fails the run.
Expr item_at(const Call& call, const Stack& stack, Expr position);

/// Whether the sequence has tensors, and all are sure to have one shape.
bool is_uniform(const Sequence& sequence);
/// All the tensors, of which there must be some, as one stack.
Stack as_one_stack(const Call& call, const Sequence& sequence);

/// Joins the tensors along their `axis`, or along a new one there.
Expr join_items(const Call& call, const Sequence& sequence, std::int64_t axis, bool is_new_axis);

}  // namespace reprise::ops
