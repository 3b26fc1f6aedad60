#pragma once

#include "ir/routine.hpp"

namespace reprise::ir {

/// The running fold along the middle axis of operand 0, [outer, length, inner], which is not of a half type. Parameter
/// 0 is the Function, and operand 1 its identity. The fold starts anew where operand 2, [outer, length], is given and
/// true.
extern const Routine kScan;

/// For ascending integers [rows, length] and queries [rows, count] of the same type: how many of the former lie below
/// each query.
extern const Routine kSearch;

}  // namespace reprise::ir
