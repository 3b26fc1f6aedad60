#include "ir/host_moves.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "ir/strides.hpp"

namespace reprise::ir::host {
namespace {

using Dimensions = std::vector<FixedDimension>;

/// Calls `visit` with the offset of each position, in row-major order.
template <class Visit>
void for_each_offset(const Dimensions& dimensions, const Visit& visit) {
  Shape position(dimensions.size());
  for (std::int64_t offset = 0;;) {
    visit(offset);
    std::size_t axis = dimensions.size();
    for (; axis > 0; --axis) {
      const auto [extent, stride] = dimensions[axis - 1];
      offset += stride;
      if (++position[axis - 1] < extent) break;
      offset -= stride * extent;
      position[axis - 1] = 0;
    }
    if (axis == 0) return;
  }
}

/// Removes the innermost dimension if it is contiguous, and gives its length.
std::int64_t take_run(Dimensions& dimensions) {
  if (dimensions.empty() || dimensions.back().stride != 1) return 1;
  const std::int64_t run = dimensions.back().extent;
  dimensions.pop_back();
  return run;
}

/// Copies through a precomputed table of offsets. This suits short inner dimensions, as in packed weights.
template <std::int64_t kWidth>
void copy_by_table(std::byte* to, const std::byte* from, Dimensions outer) {
  Dimensions inner;
  for (std::int64_t size = 1; !outer.empty() && size * outer.back().extent <= 4096; outer.pop_back()) {
    size *= outer.back().extent;
    inner.insert(inner.begin(), outer.back());
  }
  std::vector<std::int64_t> table;
  for_each_offset(inner, [&](std::int64_t offset) { table.push_back(offset * kWidth); });
  for_each_offset(outer, [&](std::int64_t offset) {
    const std::byte* const block = from + offset * kWidth;
    std::byte* next = to;
    for (const std::int64_t step : table) {
      std::memcpy(next, block + step, kWidth);
      next += kWidth;
    }
    to = next;
  });
}

/// Transposes square tiles of the last two dimensions, so that both sides use whole cache lines.
template <std::int64_t kWidth>
void copy_by_tiles(std::byte* to, const std::byte* from, Dimensions outer) {
  constexpr std::int64_t kTile = 32;
  outer.insert(outer.begin(), {1, 0});
  const FixedDimension columns = outer.back();
  const FixedDimension rows = outer[outer.size() - 2];
  outer.resize(outer.size() - 2);
  for_each_offset(outer, [&](std::int64_t offset) {
    for (std::int64_t top = 0; top < rows.extent; top += kTile) {
      for (std::int64_t left = 0; left < columns.extent; left += kTile) {
        const std::int64_t count = std::min(kTile, columns.extent - left);
        const std::int64_t step = columns.stride * kWidth;
        for (std::int64_t row = top; row < std::min(top + kTile, rows.extent); ++row) {
          std::byte* const target = to + (row * columns.extent + left) * kWidth;
          const std::byte* const source = from + (offset + row * rows.stride) * kWidth + left * step;
          for (std::int64_t i = 0; i < count; ++i) std::memcpy(target + i * kWidth, source + i * step, kWidth);
        }
      }
    }
    to += rows.extent * columns.extent * kWidth;
  });
}

/// A dimension with its strides in the source and in the result.
struct Axis {
  std::int64_t extent;
  std::int64_t from;
  std::int64_t to;
};

/// Splits a block of up to `most` elements, contiguous by the `own` strides, off `axes`. Returns the block's offsets by
/// the `other` strides.
Shape peel(std::vector<Axis>& axes, std::int64_t Axis::*own, std::int64_t Axis::*other, std::int64_t most) {
  Shape offsets{0};
  for (std::int64_t size = 1; size < most; size *= 2) {
    const auto axis =
        std::ranges::find_if(axes, [&](const Axis& each) { return each.*own == size && each.extent % 2 == 0; });
    if (axis == axes.end()) break;
    for (std::int64_t i = 0; i < size; ++i) offsets.push_back(offsets[i] + (*axis).*other);
    *axis = {axis->extent / 2, axis->from * 2, axis->to * 2};
  }
  return offsets;
}

using Shorts [[gnu::vector_size(16)]] = std::uint16_t;
using Words [[gnu::vector_size(16)]] = std::uint32_t;

void interleave(Shorts a, Shorts b, Shorts* to) {
  to[0] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
  to[1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

void interleave(Words a, Words b, Words* to) {
  to[0] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  to[1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
}

/// Transposes a square whose rows are 16 bytes: each round interleaves the first half of the rows with the second.
template <std::int64_t kWidth>
void transpose_square(std::byte* to, const std::int64_t* columns, const std::byte* from, const std::int64_t* rows) {
  using Row = std::conditional_t<kWidth == 2, Shorts, Words>;
  constexpr int kSide = sizeof(Row) / kWidth;
  std::array<Row, kSide> square;
#pragma GCC unroll 8
  for (int i = 0; i < kSide; ++i) std::memcpy(&square[i], from + rows[i] * kWidth, sizeof(Row));
#pragma GCC unroll 3
  for (int round = 1; round < kSide; round *= 2) {
    const std::array<Row, kSide> before = square;
#pragma GCC unroll 4
    for (int i = 0; i < kSide; i += 2) interleave(before[i / 2], before[(i + kSide) / 2], &square[i]);
  }
#pragma GCC unroll 8
  for (int i = 0; i < kSide; ++i) std::memcpy(to + columns[i] * kWidth, &square[i], sizeof(Row));
}

/// Copies by transposing small squares in vector registers. Returns false unless the elements form squares whose rows
/// are contiguous in the source and whose columns are contiguous in the result. A row or column may span several
/// dimensions.
template <std::int64_t kWidth>
bool copy_by_squares(std::byte* to, const std::byte* from, const Dimensions& dimensions) {
  constexpr std::int64_t kSide = sizeof(Words) / kWidth;
  constexpr std::int64_t kLine = 64 / kWidth;
  std::vector<Axis> axes(dimensions.size());
  std::int64_t size = 1;
  for (std::size_t axis = axes.size(); axis-- > 0; size *= dimensions[axis].extent)
    axes[axis] = {dimensions[axis].extent, dimensions[axis].stride, size};
  const Shape rows = peel(axes, &Axis::to, &Axis::from, kSide);
  const Shape columns = peel(axes, &Axis::from, &Axis::to, kLine);
  if (std::ssize(rows) < kSide || std::ssize(columns) < kSide) return false;
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  const auto visit = [&](const auto& self, std::size_t depth, std::byte* target, const std::byte* source) -> void {
    if (depth == axes.size()) {
      for (std::int64_t i = 0; i < std::ssize(columns); i += kSide)
        transpose_square<kWidth>(target, &columns[i], source + i * kWidth, rows.data());
      return;
    }
    const Axis axis = axes[depth];
    for (std::int64_t i = 0; i < axis.extent; ++i)
      self(self, depth + 1, target + i * axis.to * kWidth, source + i * axis.from * kWidth);
  };
  visit(visit, 0, to, from);
  return true;
}

template <std::int64_t kWidth>
void copy_elements(std::byte* to, const std::byte* from, const Dimensions& dimensions) {
  if constexpr (kWidth == 2 || kWidth == 4) {
    if (copy_by_squares<kWidth>(to, from, dimensions)) return;
  }
  (dimensions.back().extent <= 64 ? copy_by_table<kWidth> : copy_by_tiles<kWidth>)(to, from, dimensions);
}

/// Writes `part` into the node's result, starting at `corner`.
void place(const Tensor& part, const Node& whole, std::byte* to, const Shape& corner) {
  if (part.size() == 0) return;
  const Shape strides = dense_strides(fixed(whole.shape));
  const auto width = static_cast<std::int64_t>(bytes_of(whole.type));
  for (std::size_t axis = 0; axis < corner.size(); ++axis) to += corner[axis] * strides[axis] * width;
  Dimensions dimensions = fixed_dimensions(sizes_of(part.shape()), sizes_of(strides));
  const std::int64_t run = take_run(dimensions) * width;
  const std::byte* from = part.bytes().data();
  for_each_offset(dimensions, [&](std::int64_t offset) {
    std::memcpy(to + offset * width, from, run);
    from += run;
  });
}

}  // namespace

void write_view(const Node& node, const Tensor& source, std::byte* to) {
  const auto width = static_cast<std::int64_t>(bytes_of(node.type));
  const std::byte* const from = source.bytes().data() + node.offset.fixed() * width;
  Dimensions dimensions = fixed_dimensions(node.shape, node.strides);
  const std::int64_t run = take_run(dimensions) * width;
  if (run > 32 || dimensions.empty()) {
    for_each_offset(dimensions, [&](std::int64_t offset) {
      std::memcpy(to, from + offset * width, run);
      to += run;
    });
    return;
  }
  // Copy short contiguous runs as the widest words whose size divides the run and every stride.
  std::int64_t all_sizes = run | 16;
  for (const FixedDimension& dimension : dimensions) all_sizes |= dimension.stride * width;
  const std::int64_t word = all_sizes & -all_sizes;
  for (FixedDimension& dimension : dimensions) dimension.stride = dimension.stride * width / word;
  if (run > word) dimensions.push_back({run / word, 1});
  switch (word) {
    case 1: copy_elements<1>(to, from, dimensions); break;
    case 2: copy_elements<2>(to, from, dimensions); break;
    case 4: copy_elements<4>(to, from, dimensions); break;
    case 8: copy_elements<8>(to, from, dimensions); break;
    default: copy_elements<16>(to, from, dimensions);
  }
}

void write_pad(const Node& node, const Tensor& source, const Tensor& fill, std::byte* to) {
  const std::size_t size = bytes_of(node.type, element_count(fixed(node.shape)));
  std::ranges::copy(fill.bytes(), to);
  for (std::size_t done = fill.bytes().size(); done < size; done *= 2)
    std::memcpy(to + done, to, std::min(done, size - done));
  place(source, node, to, fixed(node.before));
}

void write_concat(const Node& node, const std::vector<Tensor>& parts, std::byte* to) {
  Shape corner(node.shape.size());
  for (const Tensor& part : parts) {
    place(part, node, to, corner);
    corner[node.axis] += part.shape()[node.axis];
  }
}

Tensor view(const Node& node, const Tensor& source) {
  Dimensions dimensions = fixed_dimensions(node.shape, node.strides);
  if (const std::int64_t run = take_run(dimensions); dimensions.empty()) {
    const auto width = static_cast<std::int64_t>(bytes_of(node.type));
    return {node.type, fixed(node.shape), source.bytes().subspan(node.offset.fixed() * width, run * width),
            std::make_shared<Tensor>(source)};
  }
  Tensor result{node.type, fixed(node.shape)};
  write_view(node, source, result.mutable_bytes().data());
  return result;
}

Tensor pad(const Node& node, const Tensor& source, const Tensor& fill) {
  Tensor result{node.type, fixed(node.shape)};
  write_pad(node, source, fill, result.mutable_bytes().data());
  return result;
}

Tensor concat(const Node& node, const std::vector<Tensor>& parts) {
  Tensor result{node.type, fixed(node.shape)};
  write_concat(node, parts, result.mutable_bytes().data());
  return result;
}

Tensor gather(const Node& node, const Tensor& data, const Tensor& indices) {
  const std::int64_t extent = data.shape()[node.axis];
  const std::size_t run = bytes_of(node.type, dense_strides(data.shape())[node.axis]);
  Tensor result{node.type, fixed(node.shape)};
  std::byte* to = result.mutable_bytes().data();
  for (std::size_t block = 0; block < data.bytes().size(); block += extent * run) {
    for (const std::int64_t index : indices.values<std::int64_t>()) {
      if (index < -extent || index >= extent) {
        fail(ErrorCode::invalid_argument, "index {} is out of range for an axis of {} elements", index, extent);
      }
      std::memcpy(to, &data.bytes()[block + (index < 0 ? index + extent : index) * run], run);
      to += run;
    }
  }
  return result;
}

Tensor update(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  const std::int64_t count = operands[1].shape()[node.axis];
  const std::size_t run = bytes_of(node.type, dense_strides(shape)[node.axis]);
  const bool keeps_tail = Tail(node.index) == Tail::kept;
  Tensor result{node.type, shape};
  std::size_t at = 0;
  for (std::size_t outer = 0; outer < operands[2].size(); ++outer) {
    const std::int64_t start = operands[2].values<std::int64_t>()[outer];
    const std::int64_t end = std::min(operands[3].values<std::int64_t>()[outer], start + count);
    for (std::int64_t row = 0; row < shape[node.axis]; ++row, at += run) {
      if (row >= start && row < end) {
        std::memcpy(&result.mutable_bytes()[at], &operands[1].bytes()[(outer * count + row - start) * run], run);
      } else if (row < start || keeps_tail) {
        std::memcpy(&result.mutable_bytes()[at], &operands[0].bytes()[at], run);
      }
    }
  }
  return result;
}

Tensor select(const Tensor& condition, const Tensor& when_true, const Tensor& when_false) {
  Tensor result{when_true.type(), when_true.shape()};
  const std::size_t width = bytes_of(result.type());
  const std::byte* const sources[] = {when_false.bytes().data(), when_true.bytes().data()};
  std::byte* const to = result.mutable_bytes().data();
  std::size_t at = 0;
  for (const std::byte flag : condition.bytes()) {
    std::memcpy(to + at, sources[flag == std::byte{} ? 0 : 1] + at, width);
    at += width;
  }
  return result;
}

}  // namespace reprise::ir::host
