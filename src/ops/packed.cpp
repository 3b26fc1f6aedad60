#include "ops/packed.hpp"

#include <algorithm>

#include "ir/routines/words.hpp"
#include "ops/nibbles.hpp"

namespace reprise::ops {
namespace {

constexpr ElementType kInt32 = ElementType::int32;
constexpr ElementType kFloat32 = ElementType::float32;

Expr shaped(Expr x, const Shape& shape, std::string_view what) {
  if (x.size() != element_count(shape)) {
    invalid("the {} have shape {}, but must fill {}", what, to_string(x.shape()), to_string(shape));
  }
  return x.reshape(shape);
}

}  // namespace

Expr kept(Expr x) { return x.size() > 1 ? Expr{x.builder(), x.builder().keep(x.value())} : x; }

Expr kept_integers(Expr x) {
  if (!x.is_constant() || !is_nibble(x.onnx_type()) || x.size() <= 1) return kept(x).cast(kInt32);
  // Rows start at whole words. Signed numbers are stored 8 higher, which spares extending their signs.
  const std::int64_t length = x.extent(-1);
  const Expr padded = x.pad_axis(-1, 0, round_up(length, 8) - length, 0);
  const Expr bytes = pack_nibbles(padded).reshape(join(x.extents(0, x.rank() - 1), {padded.extent(-1) / 2}));
  const Expr numbers = x.onnx_type() == ElementType::int4 ? unpack_bits(binary(Function::bit_xor, bytes, 0x88), 4) - 8
                                                          : unpack_bits(bytes, 4);
  return numbers.slice(-1, 0, length);
}

Expr unpack_bits(Expr bytes, std::int64_t bits) {
  if (bytes.onnx_type() != ElementType::uint8)
    invalid("packed numbers must be uint8, not {}", name_of(bytes.onnx_type()));
  if (bits == 8) return kept(bytes).cast(kInt32);
  // One load of a word serves all the lanes of a thread.
  const bool in_words = bytes.is_constant() && bytes.size() > 0 && bytes.extent(-1) % 4 == 0;
  ir::Builder& builder = bytes.builder();
  const Expr units = kept(in_words ? Expr{builder, ir::words_of(builder, bytes.value())} : bytes);
  const Expr repeated = units.unsqueeze(-1).broadcast(join(units.shape(), {(in_words ? 32 : 8) / bits}));
  const Expr shifts = (repeated.positions(-1) * bits).cast(units.type());
  const Expr numbers = binary(Function::shift_right, repeated, shifts) & ((1 << bits) - 1);
  return numbers.cast(kInt32).merge(units.rank() - 1, units.rank() + 1);
}

std::int64_t bit_width(const Call& call, std::string_view name, std::int64_t fallback) {
  const std::int64_t bits = call.integer(name, fallback);
  if (bits != 2 && bits != 4 && bits != 8) unsupported(fmt::format("a width of {} bits", bits));
  return bits;
}

Expr by_block(Expr parameter, Expr x, std::int64_t axis, std::int64_t block) {
  axis = x.axis(axis);
  Shape blocks = x.shape();
  blocks[axis] = ceil_div(blocks[axis], block);
  if (parameter.shape() != blocks) {
    invalid("shape {} does not hold the blocks of {} in shape {}", to_string(parameter.shape()), block,
            to_string(x.shape()));
  }
  blocks.insert(blocks.begin() + axis + 1, std::min(block, x.extent(axis)));
  return parameter.unsqueeze(axis + 1).broadcast(blocks).merge(axis, axis + 2).slice(axis, 0, x.extent(axis));
}

Expr dequantized(const BlockRows& matrix) {
  const std::int64_t blocks = ceil_div(matrix.length, matrix.block);
  const auto rows_of = [&](Expr x, std::int64_t count, std::string_view what) {
    return shaped(x, join(matrix.rows, {count}), what);
  };
  const auto numbers_in = [&](Expr bytes, std::int64_t count, std::string_view what) {
    return unpack_bits(rows_of(bytes, ceil_div(count * matrix.bits, 8), what), matrix.bits).cast(kFloat32);
  };
  const Expr codes = numbers_in(matrix.bytes, blocks * matrix.block, "weights").slice(-1, 0, matrix.length);
  const auto spread = [&](Expr x) {
    if (matrix.groups) return x.gather(-1, matrix.groups->reshape({matrix.groups->size()}).slice(0, 0, matrix.length));
    return by_block(x, codes, -1, matrix.block);
  };
  Expr middle = codes.scalar(1 << (matrix.bits - 1));
  if (const std::optional<Expr>& given = matrix.zero_points) {
    middle = spread(is_float(given->type()) ? kept(rows_of(*given, blocks, "zero points")).cast(kFloat32)
                                            : numbers_in(*given, blocks, "zero points").slice(-1, 0, blocks));
  }
  return (codes - middle) * spread(kept(rows_of(matrix.scales, blocks, "scales")).cast(kFloat32));
}

}  // namespace reprise::ops
