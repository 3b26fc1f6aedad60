#pragma once

#include "ir/routine.hpp"

namespace reprise::ir {

/// Greedy non-max suppression. The operands are float32 boxes [rows, length, 4], best first, as their two low and two
/// high coordinates; which of them take part, [rows, length], being the first ones of each row; the highest allowed
/// ratio of intersection to union; and the most boxes to keep in a row, as int64. It gives the positions of the kept
/// boxes as int32 [rows, room], followed by -1.
extern const Routine kSuppress;

/// ONNX's RoiAlign, giving [regions, channels, rows, columns]. The operands are float32 or float64 images
/// [count, channels, height, width]; regions [regions, 4] as top, left, height and width; and each region's image, as
/// int64 in range. The parameters are the samples along a bin's side, or 0 for one a pixel, and whether to take the
/// maximum in place of the mean.
extern const Routine kRoiAlign;

}  // namespace reprise::ir
