#pragma once

#include "ir/evaluator.hpp"
#include "ir/spans.hpp"

namespace reprise::ir {

/// Part of the receptive-field analysis in spans.hpp. A constant that varies along the traced axis, such as a ramp or
/// an oscillator, acts as a clock: results computed with it depend on where the input starts. For a map with the
/// constant operand `operand`, this widens `spans` back to the start of the constant's current period, or to position 0
/// if it is not periodic.
void widen_by_clock(const Spans& spans, const Program& program, Value operand, Evaluator& constants);

}  // namespace reprise::ir
