#pragma once

#include "lowering/expr.hpp"

/// The IR has no float8. Such a tensor is the uint8 of its bits, marked by Expr::onnx_type(). The conversions are
/// integer arithmetic and exact scalings, so every device and the host give the same bits.
namespace reprise::lowering {

/// As float32, which holds every such number exactly.
Expr from_float8(Expr x);
/// Rounds `x`, of any type, to nearest, ties to even. With `saturates`, what is out of range becomes the largest finite
/// number, and otherwise infinity, or NaN in a type that has none.
Expr to_float8(Expr x, ElementType type, bool saturates = true);

}  // namespace reprise::lowering
