#include "ops/common/packed.hpp"

#include <algorithm>

#include "ir/library/packed.hpp"
#include "lowering/lower.hpp"
#include "lowering/nibbles.hpp"

namespace reprise::ops {
namespace {

Expr shaped(Expr x, const Dims& shape, std::string_view what) {
  if (x.size() != element_count(shape)) {
    invalid("the {} have shape {}, but must fill {}", what, to_string(x.shape()), to_string(shape));
  }
  return x.reshape(shape);
}

/// The rows of `bytes` as the device stores them. The GEMV and the GEMM both read this, and so share one constant.
Expr stored_rows(Expr bytes, std::int64_t bits) {
  if (bits == 8 || !bytes.is_constant() || bytes.size() == 0 || bytes.extent(-1) % 4 != 0) return kept(bytes);
  // With 32-bit words, one load serves all the elements that a GEMM's thread unpacks.
  Dims shape = bytes.shape();
  shape.back() /= 4;
  ir::Builder& builder = bytes.builder();
  return kept({builder, builder.library_op(ir::kWords, ElementType::uint32, sizes_of(shape), {bytes.value()})});
}

/// Unpacks each row of the unsigned integers `units` into fields of `bits` bits, as int32.
Expr fields_of(Expr units, std::int64_t bits) {
  const auto count = static_cast<std::int64_t>(8 * bytes_of(units.type())) / bits;
  const Expr repeated = units.unsqueeze(-1).broadcast(join(units.shape(), {count}));
  const Expr shifts = (repeated.positions(-1) * bits).cast(units.type());
  const Expr numbers = binary(Function::shift_right, repeated, shifts) & ((1 << bits) - 1);
  return numbers.cast(ElementType::int32).merge(units.rank() - 1, units.rank() + 1);
}

/// Checks the sizes of a BlockRows' tensors, and reshapes them to [matrices, rows, ...].
class Parts {
 public:
  explicit Parts(const BlockRows& matrix) : matrix_{matrix}, blocks_{ceil_div(matrix.length, matrix.block)} {}

  Expr bytes() const { return packed(matrix_.bytes, blocks_ * matrix_.block, "weights"); }
  Expr scales() const { return kept(rows_of(matrix_.scales, blocks_, "scales")).cast(ElementType::float32); }

  Expr zero_points() const {
    const Expr given = matrix_.zero_points.value();
    if (is_float(given.type())) return kept(rows_of(given, blocks_, "zero points")).cast(ElementType::float32);
    if (given.type() == ElementType::int32) return rows_of(given, blocks_, "zero points").cast(ElementType::float32);
    return unpack_bits(packed(given, blocks_, "zero points"), matrix_.bits)
        .slice(-1, 0, blocks_)
        .cast(ElementType::float32);
  }

 private:
  Expr rows_of(Expr x, std::int64_t count, std::string_view what) const {
    return shaped(x, join(matrix_.rows, {count}), what);
  }
  Expr packed(Expr x, std::int64_t count, std::string_view what) const {
    return rows_of(x, ceil_div(count * matrix_.bits, 8), what);
  }

  const BlockRows& matrix_;
  std::int64_t blocks_;
};

/// [matrices, columns, length] in float32.
Expr dequantized(const BlockRows& matrix) {
  const Parts parts{matrix};
  const Expr codes = unpack_bits(parts.bytes(), matrix.bits).slice(-1, 0, matrix.length).cast(ElementType::float32);
  const auto spread = [&](Expr x) {
    if (matrix.groups) return x.gather(-1, matrix.groups->reshape({matrix.groups->size()}).slice(0, 0, matrix.length));
    return by_block(x, codes, -1, matrix.block);
  };
  const Expr middle = matrix.zero_points ? spread(parts.zero_points()) : codes.scalar(1 << (matrix.bits - 1));
  return (codes - middle) * spread(parts.scales());
}

bool suits_packed_matmul(const Call& call, Expr x, const BlockRows& matrix) {
  const bool uses_mma = call.hardware().has_mma_gemv && is_half(x.type()) &&
                        round_up(matrix.length, matrix.block) * matrix.bits % 128 == 0;
  return x.size() > 0 && x.extent(1).most() <= (uses_mma ? ir::kMaxMmaPackedRows : ir::kMaxPackedRows) &&
         x.wide().type() == ElementType::float32 && matrix.bytes.size() > 0 && matrix.bytes.is_constant() &&
         matrix.bytes.onnx_type() == ElementType::uint8 && matrix.block * matrix.bits % 64 == 0 && !matrix.groups &&
         !(matrix.zero_points && is_float(matrix.zero_points->type()));
}

Expr packed_matmul(Expr x, const BlockRows& matrix, Expr chosen) {
  const Parts parts{matrix};
  const Expr codes = stored_rows(parts.bytes(), matrix.bits);
  // The kernel takes a scale and a zero point for each 64-bit word.
  const auto spread = [&](Expr each) {
    return each.unsqueeze(3).broadcast(join(each.shape(), {matrix.block * matrix.bits / 64})).merge(2, 4);
  };
  const Expr scales = spread(parts.scales());
  const Expr middle = matrix.zero_points ? spread(parts.zero_points())
                                         : scales.scalar(1 << (matrix.bits - 1)).broadcast(scales.shape());
  const Expr bias = matrix.bias ? kept(shaped(*matrix.bias, matrix.rows, "biases")).cast(ElementType::float32)
                                : scales.scalar(0).broadcast(matrix.rows);
  return {x.builder(),
          x.builder().library_op(
              ir::kPackedMatmul, x.type(), sizes_of(Dims{x.extent(0), x.extent(1), codes.extent(1)}),
              {x.value(), codes.value(), scales.value(), middle.value(), bias.value(), chosen.value()}, {matrix.bits})};
}

}  // namespace

Expr kept(Expr x) {
  return x.is_constant() && x.size() > 1 ? Expr{x.builder(), x.builder().keep(x.value())}.as(x.onnx_type()) : x;
}

bool stays_packed(Expr x) {
  // Keeping small weights or int32 biases quantized would save nothing, so those are folded. So are a depthwise
  // convolution's, which its kernel would dequantize for every window.
  constexpr std::int64_t kSmall = 1024;
  return x.is_constant() && x.size() > kSmall && bytes_of(x.type()) < 4 && !(x.rank() > 2 && x.extent(1) == 1);
}

Expr kept_integers(Expr x, bool turned) {
  const Expr ordered = turned ? x.transpose({1, 0}) : x;
  if (!x.is_constant() || !is_nibble(x.onnx_type()) || x.size() <= 1) return kept(ordered).cast(ElementType::int32);
  const std::int64_t length = ordered.extent(-1).pin();
  const std::int64_t rows = x.size().pin() / length;
  // Signed values are stored with 8 added, so that kernels need no sign extension.
  const std::int64_t raised = x.onnx_type() == ElementType::int4 ? 8 : 0;
  ir::Builder& builder = x.builder();
  const Expr words{
      builder, builder.library_op(ir::kNibbleRows, ElementType::uint32, {rows, ceil_div(length, 8)},
                                  {pack_nibbles(x).value()}, {length, turned ? 1 : length, turned ? rows : 1, raised})};
  const Expr numbers = fields_of(kept(words), 4).slice(1, 0, length).reshape(ordered.shape());
  return raised > 0 ? numbers - raised : numbers;
}

Expr unpack_bits(Expr bytes, std::int64_t bits) {
  if (bytes.onnx_type() != ElementType::uint8)
    invalid("packed numbers must be uint8, not {}", name_of(bytes.onnx_type()));
  const Expr units = stored_rows(bytes, bits);
  return bits == 8 ? units.cast(ElementType::int32) : fields_of(units, bits);
}

std::int64_t bit_width(const Call& call, std::string_view name, std::int64_t fallback) {
  const std::int64_t bits = call.integer(name, fallback);
  if (bits != 2 && bits != 4 && bits != 8) unsupported(fmt::format("a width of {} bits", bits));
  return bits;
}

Expr by_block(Expr parameter, Expr x, std::int64_t axis, std::int64_t block) {
  axis = x.axis(axis);
  Dims blocks = x.shape();
  blocks[axis] = ceil_div(blocks[axis], block);
  if (parameter.shape() != blocks) {
    invalid("shape {} does not hold the blocks of {} in shape {}", to_string(parameter.shape()), block,
            to_string(x.shape()));
  }
  blocks.insert(blocks.begin() + axis + 1, std::min(block, x.extent(axis).most()));
  return parameter.unsqueeze(axis + 1).broadcast(blocks).merge(axis, axis + 2).slice(axis, 0, x.extent(axis));
}

Expr multiply(const Call& call, Expr x, const BlockRows& matrix, std::optional<Expr> chosen) {
  if (x.extent(2) != matrix.length)
    invalid("the input has {} features, but the weights take {}", x.extent(2), matrix.length);
  if (!is_float(x.type())) invalid("the input must be floats, not {}", name_of(x.type()));
  if (suits_packed_matmul(call, x, matrix)) {
    return packed_matmul(x, matrix, chosen.value_or(Expr{x.builder(), x.builder().full(ElementType::int64, {1}, 0)}));
  }
  const auto pick = [&](Expr table) { return chosen ? table.gather(0, *chosen) : table; };
  const Expr y = contract(x, pick(dequantized(matrix).cast(x.type())));
  return matrix.bias ? y + pick(shaped(*matrix.bias, matrix.rows, "biases")).cast(x.type()).unsqueeze(1) : y;
}

}  // namespace reprise::ops
