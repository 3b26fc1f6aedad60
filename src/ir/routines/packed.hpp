#pragma once

#include "ir/routine.hpp"

namespace reprise::ir {

/// Constant bytes as unsigned integers of a wider type, the first byte lowest. It is always folded, and so has no
/// kernel. Shifts would say the same, but take the host many passes over every weight.
extern const Routine kWords;

/// Constant bytes that hold a matrix of nibbles, as uint32 [rows, words] with each row starting a word. It is always
/// folded too. The parameters are a row's length, the strides of rows and of columns in nibbles, and bits to flip.
extern const Routine kNibbleRows;

/// A few rows times packed matrices: [batch, rows, length] gives [batch, rows, columns], in float32 or a half type.
///
/// Operand 1 is uint64 [matrices, columns, words]. Each word holds numbers of as many bits as parameter 0 says, low
/// bits first, and those past `length` do not count. Operands 2 and 3, float32 of that shape, are each word's scale and
/// its zero point, a whole number. Operand 4, float32 [matrices, columns], is added. Operand 5, int64 [batch], is each
/// batch's matrix, and must be in range.
extern const Routine kPackedProduct;
/// The most rows that it takes.
inline constexpr std::int64_t kMaxPackedRows = 4;

}  // namespace reprise::ir
