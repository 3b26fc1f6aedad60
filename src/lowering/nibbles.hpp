#pragma once

#include "core/nibbles.hpp"
#include "lowering/expr.hpp"

/// int4 and uint4 never enter a program. They are stored as a list of uint8 bytes, and computed on as int8 and uint8.
/// Each function here passes other types through.
namespace reprise::ops {

/// The numbers of `type` and `shape` that `bytes` hold.
Expr unpack_nibbles(Expr bytes, ElementType type, const Shape& shape);
/// The bytes that hold `x`. After an odd count of elements, the spare bits are zero.
Expr pack_nibbles(Expr x);

/// Builder::input, Builder::weight and Builder::constant for any of ONNX's types.
Expr unpacked_input(ir::Builder& builder, ElementType type, const Shape& shape);
Expr unpacked_weight(ir::Builder& builder, const Tensor& data);
Expr unpacked_constant(ir::Builder& builder, const Tensor& data);

}  // namespace reprise::ops
