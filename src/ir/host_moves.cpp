#include "ir/host_moves.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "ir/strides.hpp"

namespace reprise::ir::host {
namespace {

using Dimensions = std::vector<Dimension>;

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

/// For short inner dimensions, as in packed weights: their offsets are listed once.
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
  const Dimension columns = outer.back();
  const Dimension rows = outer[outer.size() - 2];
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

template <std::int64_t kWidth>
void copy_elements(std::byte* to, const std::byte* from, const Dimensions& dimensions) {
  (dimensions.back().extent <= 64 ? copy_by_table<kWidth> : copy_by_tiles<kWidth>)(to, from, dimensions);
}

/// Writes `part` into `whole`, starting at `corner`.
void place(const Tensor& part, Tensor& whole, const Shape& corner) {
  if (part.size() == 0) return;
  const Shape strides = dense_strides(whole.shape());
  const auto width = static_cast<std::int64_t>(bytes_of(whole.type()));
  std::byte* to = whole.mutable_bytes().data();
  for (std::size_t axis = 0; axis < corner.size(); ++axis) to += corner[axis] * strides[axis] * width;
  Dimensions dimensions = coalesce(part.shape(), strides);
  const std::int64_t run = take_run(dimensions) * width;
  const std::byte* from = part.bytes().data();
  for_each_offset(dimensions, [&](std::int64_t offset) {
    std::memcpy(to + offset * width, from, run);
    from += run;
  });
}

}  // namespace

Tensor view(const Node& node, const Tensor& source) {
  const auto width = static_cast<std::int64_t>(bytes_of(node.type));
  const std::byte* const from = source.bytes().data() + node.offset * width;
  Dimensions dimensions = coalesce(node.shape, node.strides);
  const std::int64_t run = take_run(dimensions) * width;
  if (dimensions.empty()) return {node.type, node.shape, std::span{from, from + run}, std::make_shared<Tensor>(source)};

  Tensor result{node.type, node.shape};
  std::byte* to = result.mutable_bytes().data();
  if (run > 32) {
    for_each_offset(dimensions, [&](std::int64_t offset) {
      std::memcpy(to, from + offset * width, run);
      to += run;
    });
    return result;
  }
  // Short runs move as the widest words that divide the run and every stride.
  std::int64_t all_sizes = run | 16;
  for (const Dimension& dimension : dimensions) all_sizes |= dimension.stride * width;
  const std::int64_t word = all_sizes & -all_sizes;
  for (Dimension& dimension : dimensions) dimension.stride = dimension.stride * width / word;
  if (run > word) dimensions.push_back({run / word, 1});
  switch (word) {
    case 1: copy_elements<1>(to, from, dimensions); break;
    case 2: copy_elements<2>(to, from, dimensions); break;
    case 4: copy_elements<4>(to, from, dimensions); break;
    case 8: copy_elements<8>(to, from, dimensions); break;
    default: copy_elements<16>(to, from, dimensions);
  }
  return result;
}

Tensor pad(const Node& node, const Tensor& source, const Tensor& fill) {
  const bool is_zero = std::ranges::all_of(fill.bytes(), [](std::byte b) { return b == std::byte{}; });
  Tensor result{node.type, node.shape};
  if (!is_zero) {
    const std::span<std::byte> bytes = result.mutable_bytes();
    std::ranges::copy(fill.bytes(), bytes.begin());
    for (std::size_t done = fill.bytes().size(); done < bytes.size(); done *= 2) {
      std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
    }
  }
  place(source, result, node.before);
  return result;
}

Tensor concat(const Node& node, const std::vector<Tensor>& parts) {
  Tensor result{node.type, node.shape};
  Shape corner(node.shape.size());
  for (const Tensor& part : parts) {
    place(part, result, corner);
    corner[node.axis] += part.shape()[node.axis];
  }
  return result;
}

Tensor gather(const Node& node, const Tensor& data, const Tensor& indices) {
  const std::int64_t extent = data.shape()[node.axis];
  const std::size_t run = bytes_of(node.type, dense_strides(data.shape())[node.axis]);
  Tensor result{node.type, node.shape};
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
