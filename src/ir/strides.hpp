#pragma once

#include <algorithm>
#include <vector>

#include "core/shape.hpp"
#include "ir/program.hpp"

namespace reprise::ir {

struct Dimension {
  Size extent;
  Size stride;
};

/// Merges adjacent axes where the strides allow, and drops axes of extent 1. The result, outermost first, visits the
/// same elements in the same order.
inline std::vector<Dimension> coalesce(const Sizes& shape, const Sizes& strides) {
  std::vector<Dimension> dimensions;
  dimensions.reserve(shape.size());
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

struct FixedDimension {
  std::int64_t extent;
  std::int64_t stride;
};

/// The same for the host, which computes only with fixed sizes.
inline std::vector<FixedDimension> fixed_dimensions(const Sizes& shape, const Sizes& strides) {
  std::vector<FixedDimension> dimensions;
  for (const auto& [extent, stride] : coalesce(shape, strides)) dimensions.push_back({extent.fixed(), stride.fixed()});
  return dimensions;
}

/// Whether a view reads consecutive elements, starting at its operand's first.
inline bool is_dense(const Node& view) {
  Size next = 1;
  for (std::size_t axis = view.shape.size(); axis-- > 0; next *= view.shape[axis]) {
    if (view.shape[axis] != 1 && view.strides[axis] != next) return false;
  }
  return view.offset == 0;
}

/// Whether a node is a view that keeps all its operand's elements, in their order.
inline bool is_reshape(const Program& program, const Node& node) {
  return node.op == Op::view && node.size == program[node.operands[0]].size && is_dense(node);
}

/// A view's axes, from the one with the longest stride in its operand to the one with the shortest.
inline std::vector<std::int64_t> storage_order(const Node& view) {
  std::vector<std::int64_t> order;
  for (std::int64_t axis = 0; axis < std::ssize(view.shape); ++axis) order.push_back(axis);
  const auto rank = [&](std::int64_t axis) { return view.shape[axis] == 1 ? kUnbounded : view.strides[axis].most(); };
  std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) { return rank(a) > rank(b); });
  return order;
}

/// Undoes a permutation: the view of `view` that puts its elements back in their operand's order.
inline Node inverse(const Node& view) {
  Node result{.op = Op::view};
  const Sizes strides = dense_strides(view.shape);
  for (const std::int64_t axis : storage_order(view)) {
    result.shape.push_back(view.shape[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

/// Whether a node is a view that keeps each of its operand's elements once: a mix of reshapes and transposes.
inline bool is_permutation(const Program& program, const Node& node) {
  if (node.op != Op::view || node.size != program[node.operands[0]].size) return false;
  Size next = 1;
  for (std::size_t steps = 0; next != node.size; ++steps) {
    std::size_t axis = 0;
    while (axis < node.shape.size() && (node.shape[axis] == 1 || node.strides[axis] != next)) ++axis;
    if (axis == node.shape.size() || steps == node.shape.size()) return false;
    next *= node.shape[axis];
  }
  return node.offset == 0;
}

}  // namespace reprise::ir
