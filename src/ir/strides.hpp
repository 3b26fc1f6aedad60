#pragma once

#include <vector>

#include "ir/program.hpp"

namespace reprise::ir {

struct Dimension {
  std::int64_t extent;
  std::int64_t stride;
};

/// The fewest dimensions, outermost first, that visit the same elements in the same order.
inline std::vector<Dimension> coalesce(const Shape& shape, const Shape& strides) {
  std::vector<Dimension> dimensions;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!dimensions.empty() && dimensions.back().stride == strides[axis] * shape[axis]) {
      dimensions.back() = {dimensions.back().extent * shape[axis], strides[axis]};
    } else {
      dimensions.push_back({shape[axis], strides[axis]});
    }
  }
  return dimensions;
}

/// Whether a view reads consecutive elements from its operand's first on.
inline bool is_dense(const Node& view) {
  const std::vector<Dimension> dimensions = coalesce(view.shape, view.strides);
  return view.offset == 0 && (dimensions.empty() || (dimensions.size() == 1 && dimensions[0].stride == 1));
}

/// Whether a node is a view that keeps all its operand's elements, in their order.
inline bool is_reshape(const Program& program, const Node& node) {
  return node.op == Op::view && node.size == program[node.operands[0]].size && is_dense(node);
}

}  // namespace reprise::ir
