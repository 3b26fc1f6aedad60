#pragma once

#include "core/nibbles.hpp"
#include "lowering/expr.hpp"

/// The IR has no int4 or uint4. Such tensors are stored as a flat list of uint8, two to a byte, and are unpacked to
/// int8 or uint8 for computation. float8 needs only its mark. Each function here passes other types through.
namespace reprise::lowering {

/// The numbers of `type` and `shape` that `bytes` hold.
Expr unpack_nibbles(Expr bytes, ElementType type, const Dims& shape);
/// The bytes that hold `x`. After an odd count of elements, the spare bits are zero.
Expr pack_nibbles(Expr x);

/// Builder::input, Builder::weight and Builder::constant for any of ONNX's types.
Expr unpacked_input(ir::Builder& builder, ElementType type, const Dims& shape);
Expr unpacked_weight(ir::Builder& builder, const Tensor& data);
Expr unpacked_constant(ir::Builder& builder, const Tensor& data);

}  // namespace reprise::lowering
