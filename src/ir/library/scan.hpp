#pragma once

#include "ir/library_op.hpp"

namespace reprise::ir {

/// An inclusive prefix scan along the middle axis of operand 0, [outer, length, inner], which must not be a 16-bit
/// float. Parameter 0 is the Function, and operand 1 its identity. The optional operand 2, bool [outer, length], makes
/// it a segmented scan, which restarts wherever that operand is true.
extern const LibraryOp kScan;

/// Binary search (lower bound). For sorted integers [rows, length] and queries [rows, count] of the same type, gives
/// the number of integers in the row that are less than each query.
extern const LibraryOp kSearch;

}  // namespace reprise::ir
