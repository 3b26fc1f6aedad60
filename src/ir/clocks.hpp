#pragma once

#include "ir/evaluator.hpp"
#include "ir/spans.hpp"

namespace reprise::ir {

/// A constant that changes along the traced axis, such as a ramp or an oscillator, is a clock: what is computed with
/// it depends on where the input starts. This widens the spans of a map back to where the cycle of its constant
/// operand began, which is position 0 if it has none.
void widen_by_clock(const Spans& spans, const Program& program, Value operand, Evaluator& constants);

}  // namespace reprise::ir
