#include "lowering/nibbles.hpp"

#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::lowering {

Expr unpack_nibbles(Expr bytes, ElementType type, const Dims& shape) {
  if (!is_nibble(type)) return bytes.as(type);
  const Expr pairs = bytes.reshape({bytes.size(), 1}).broadcast({bytes.size(), 2});
  const Expr shifts = (pairs.positions(1) * 4).cast(ElementType::uint8);
  const Expr numbers = binary(Function::shift_right, pairs, shifts).cast(type);
  return numbers.merge(0, 2).slice(0, 0, element_count(shape)).reshape(shape);
}

Expr pack_nibbles(Expr x) {
  if (!is_nibble(x.onnx_type())) return x;
  // If `x` is just an unpacked tensor, return the original bytes. Repacking weights on the host would be slow.
  ir::Builder& builder = x.builder();
  Expr source = x;
  while (!builder[source.value()].operands.empty()) source = {builder, builder[source.value()].operands[0]};
  const bool may_hold = source.type() == ElementType::uint8 && is_same(2 * source.size(), x.size());
  if (may_hold && unpack_nibbles(source, x.onnx_type(), x.shape()).value() == x.value())
    return source.reshape({source.size()});
  const Expr numbers =
      x.reshape({x.size()}).cast(ElementType::uint8).pad_axis(0, 0, round_up(x.size(), 2) - x.size(), 0);
  const Expr pairs = numbers.reshape({numbers.size() / 2, 2});
  return (pairs.at(1, 0) & 15) | binary(Function::shift_left, pairs.at(1, 1), 4);
}

Expr unpacked_input(ir::Builder& builder, ElementType type, const Dims& shape) {
  if (!is_nibble(type)) return Expr{builder, builder.input(unpacked_type(type), sizes_of(shape))}.as(type);
  return unpack_nibbles({builder, builder.input(ElementType::uint8, {ceil_div(element_count(shape), 2).size()})}, type,
                        shape);
}

Expr unpacked_weight(ir::Builder& builder, const Tensor& data) {
  if (!is_packed_type(data.type())) return {builder, builder.weight(data)};
  return unpack_nibbles({builder, builder.weight(stored_form(data))}, data.type(), dims_of(data.shape()));
}

Expr unpacked_constant(ir::Builder& builder, const Tensor& data) {
  return unpack_nibbles({builder, builder.constant(stored_form(data))}, data.type(), dims_of(data.shape()));
}

}  // namespace reprise::lowering
