#include "ir/library/packed.hpp"

#include <algorithm>
#include <bit>

#include "ir/host_math.hpp"

namespace reprise::ir {
namespace {

static_assert(std::endian::native == std::endian::little);

Tensor words(const Node& node, const std::vector<Tensor>& operands) {
  Tensor result{node.type, fixed(node.shape)};
  std::ranges::copy(operands[0].bytes(), result.mutable_bytes().begin());
  return result;
}

Tensor nibble_rows(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  const std::int64_t length = node.parameters[0].fixed();
  const std::int64_t row_stride = node.parameters[1].fixed();
  const std::int64_t column_stride = node.parameters[2].fixed();
  const auto flipped = static_cast<std::uint32_t>(node.parameters[3].fixed());
  const std::span<const std::uint8_t> bytes = operands[0].values<std::uint8_t>();
  Tensor result{node.type, shape};
  const std::span<std::uint32_t> rows = result.mutable_values<std::uint32_t>();
  // In bands of columns, so that a transposition stays in the cache.
  constexpr std::int64_t kBand = 128;
  for (std::int64_t first = 0; first < length; first += kBand) {
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      for (std::int64_t column = first; column < std::min(first + kBand, length); ++column) {
        const std::int64_t at = row * row_stride + column * column_stride;
        const std::uint32_t nibble = bytes[at / 2] >> at % 2 * 4 & 15;
        rows[row * shape[1] + column / 8] |= (nibble ^ flipped) << column % 8 * 4;
      }
    }
  }
  return result;
}

Tensor packed_matmul(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  const std::int64_t bits = node.parameters[0].fixed();
  const std::int64_t length = operands[0].shape()[2];
  const std::int64_t columns = shape[2];
  const Tensor wide = host::cast(operands[0], ElementType::float64);
  const std::span<const double> x = wide.values<double>();
  const std::span<const std::byte> codes = operands[1].bytes();
  const std::span<const float> scales = operands[2].values<float>();
  const std::span<const float> zero_points = operands[3].values<float>();
  Tensor result{ElementType::float64, shape};
  const std::span<double> sums = result.mutable_values<double>();
  for (std::int64_t i = 0; i < node.size.fixed(); ++i) {
    const std::int64_t row = i / columns;
    const std::int64_t column = operands[5].values<std::int64_t>()[row / shape[1]] * columns + i % columns;
    sums[i] = operands[4].values<float>()[column];
    for (std::int64_t k = 0; k < length; ++k) {
      const std::int64_t word = column * operands[2].shape()[2] + k * bits / 64;
      const auto byte = std::to_integer<unsigned>(codes[8 * word + k * bits % 64 / 8]);
      const auto code = static_cast<double>(byte >> k * bits % 8 & ((1u << bits) - 1));
      sums[i] += x[row * length + k] * (code - zero_points[word]) * scales[word];
    }
  }
  return host::cast(result, node.type);
}

}  // namespace

const LibraryOp kWords{"words", words};
const LibraryOp kNibbleRows{"nibble_rows", nibble_rows};
const LibraryOp kPackedMatmul{"packed_product", packed_matmul};

}  // namespace reprise::ir
