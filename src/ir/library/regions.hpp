#pragma once

#include "ir/library_op.hpp"

namespace reprise::ir {

/// Greedy non-max suppression. Gives the positions of the kept boxes as int32 [rows, capacity], padded with -1. The
/// operands are:
/// - float32 boxes [rows, length, 4], best first, each as its two low and then its two high coordinates;
/// - bool [rows, length]: the boxes that are candidates, which must come first in each row;
/// - the highest allowed intersection over union;
/// - the most boxes to keep in a row, as int64.
extern const LibraryOp kSuppress;

/// ONNX's RoiAlign, giving [regions, channels, rows, columns]. The operands are float32 or float64 images [count,
/// channels, height, width]; regions [regions, 4] as top, left, height and width; and each region's image index, as
/// int64 in range. Parameter 0 is the number of samples along a bin's side, or 0 for one per pixel. Parameter 1 selects
/// the maximum instead of the mean.
extern const LibraryOp kRoiAlign;

}  // namespace reprise::ir
