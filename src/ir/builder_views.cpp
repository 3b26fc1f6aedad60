// The Builder's calls that only move elements.
#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "ir/builder.hpp"
#include "ir/strides.hpp"

namespace reprise::ir {
namespace {

/// Whether `value` ends a long chain of views. Such a chain is broken with a copy, because passes walk whole chains and
/// a kernel cannot end at a view.
bool ends_many_views(const Program& program, Value value) {
  constexpr int kMostViews = 16;
  int views = 0;
  for (; views < kMostViews && program[value].op == Op::view; ++views) value = program[value].operands[0];
  return views == kMostViews;
}

/// Tries to merge a view of the view `inner` into one view of `inner`'s operand, by updating `strides` and `offset`.
/// That works if stepping along the outer view's axes never carries from one axis of `inner` into the next.
bool compose(const Node& inner, const Shape& shape, Shape& strides, std::int64_t& offset) {
  if (is_dense(inner)) return true;
  const std::vector<Dimension> dimensions = coalesce(inner.shape, inner.strides);
  // For each axis: its merged stride so far, and the part of its second element's position that is not yet split into
  // coordinates of `inner`.
  std::vector<std::pair<std::int64_t, std::int64_t>> axes(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) axes[axis].second = offset + strides[axis];
  std::int64_t rest = offset;
  std::int64_t start = inner.offset;
  for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend(); ++dimension) {
    const auto [extent, stride] = *dimension;
    const std::int64_t first = std::exchange(rest, rest / extent) % extent;
    std::int64_t lowest = first;
    std::int64_t highest = first;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (strides[axis] == 0) continue;
      auto& [composed, second] = axes[axis];
      const std::int64_t step = std::exchange(second, second / extent) % extent - first;
      if (step != 0 && shape[axis] > extent) return false;
      (step < 0 ? lowest : highest) += step * (shape[axis] - 1);
      if (lowest < 0 || highest >= extent) return false;
      composed += step * stride;
    }
    start += first * stride;
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = axes[axis].first;
  offset = start;
  return true;
}

void check_bounds(const Node& source, const Shape& shape, const Shape& strides, std::int64_t offset) {
  std::int64_t lowest = offset;
  std::int64_t highest = offset;
  bool fits = offset >= 0 && offset < source.size;
  for (std::size_t axis = 0; axis < shape.size() && fits; ++axis) {
    if (strides[axis] == 0) continue;
    const std::int64_t room = source.size / (shape[axis] - 1);
    fits = strides[axis] >= -room && strides[axis] <= room;
    if (fits) (strides[axis] < 0 ? lowest : highest) += strides[axis] * (shape[axis] - 1);
  }
  if (!fits || lowest < 0 || highest >= source.size) {
    fail(ErrorCode::invalid_model, "a view of shape {} reaches outside its source of shape {}", to_string(shape),
         to_string(source.shape));
  }
}

}  // namespace

Value Builder::view(Value x, Shape shape, Shape strides, std::int64_t offset) {
  if (shape.size() != strides.size()) fail(ErrorCode::internal, "a view needs one stride for each axis");
  if (element_count(shape) == 0) return constant(Tensor{type(x), shape});
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  check_bounds(program_[x], shape, strides, offset);
  const std::size_t own_origins = origins_.size();
  while (program_[x].op == Op::view && compose(program_[x], shape, strides, offset)) {
    // Cap the inherited origins, or each view in a chain would list all the views before it.
    constexpr std::ptrdiff_t kMostInherited = 32;
    const std::vector<int>& inner = program_[x].origins;
    origins_.insert(origins_.end(), inner.begin(), inner.begin() + std::min(std::ssize(inner), kMostInherited));
    x = program_[x].operands[0];
  }
  Node node{
      .op = Op::view, .type = type(x), .shape = std::move(shape), .offset = offset, .strides = std::move(strides)};
  const bool changes_nothing = node.shape == program_[x].shape && is_dense(node);
  if (!changes_nothing) node.operands = {ends_many_views(program_, x) ? map(Function::copy, {x}) : x};
  const Value result = changes_nothing ? x : add(std::move(node));
  origins_.resize(own_origins);
  return result;
}

Value Builder::reshape(Value x, Shape to) {
  if (to == program_[x].shape && program_[x].size > 0) return unchanged(x);
  if (element_count(to) != program_[x].size)
    fail(ErrorCode::invalid_model, "cannot reshape {} to {}", to_string(shape(x)), to_string(to));
  Shape strides = dense_strides(to);
  return view(x, std::move(to), std::move(strides));
}

Value Builder::transpose(Value x, const Axes& permutation) {
  const Shape& from = program_[x].shape;
  for (std::int64_t i = 0; i < std::ssize(permutation) || i < rank(x); ++i) {
    if (permutation.size() != from.size() || std::ranges::count(permutation, i) != 1) {
      fail(ErrorCode::invalid_model, "{} is not a permutation of the axes of shape {}", to_string(permutation),
           to_string(from));
    }
  }
  if (std::ranges::is_sorted(permutation) && program_[x].size > 0) return unchanged(x);
  const Shape from_strides = dense_strides(from);
  Shape to(from.size());
  Shape strides(from.size());
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    to[axis] = from[permutation[axis]];
    strides[axis] = from_strides[permutation[axis]];
  }
  return view(x, std::move(to), std::move(strides));
}

Value Builder::broadcast(Value x, Shape to) {
  const Shape& from = program_[x].shape;
  if (from == to) return x;
  const auto fits = [](std::int64_t own, std::int64_t wanted) { return own == 1 || own == wanted; };
  if (from.size() > to.size() || !std::equal(from.rbegin(), from.rend(), to.rbegin(), fits)) {
    broadcast_shapes(from, to);  // Throws a clearer error if the shapes are incompatible.
    fail(ErrorCode::invalid_model, "cannot broadcast {} to {}", to_string(from), to_string(to));
  }
  Shape strides(to.size());
  std::int64_t stride = 1;
  for (std::size_t axis = from.size(); axis-- > 0; stride *= from[axis]) {
    if (from[axis] != 1) strides[to.size() - from.size() + axis] = stride;
  }
  return view(x, std::move(to), std::move(strides));
}

Value Builder::slice(Value x, std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  Shape to = shape(x);
  if (axis < 0 || axis >= rank(x))
    fail(ErrorCode::invalid_model, "shape {} has no axis {} to slice", to_string(to), axis);
  const std::int64_t extent = to[axis];
  if (count <= 1) step = 1;
  const auto inside = [&](std::int64_t position) { return position >= 0 && position < extent; };
  if (count < 0 || (count > 0 && (!inside(start) || count > extent || step < -extent || step > extent ||
                                  std::abs(step) > extent / std::max<std::int64_t>(count - 1, 1) ||
                                  !inside(start + (count - 1) * step)))) {
    fail(ErrorCode::invalid_model, "{} elements from {} in steps of {} do not fit axis {} of {}", count, start, step,
         axis, to_string(to));
  }
  Shape strides = dense_strides(to);
  const std::int64_t offset = count == 0 ? 0 : start * strides[axis];
  strides[axis] *= step;
  to[axis] = count;
  return view(x, std::move(to), std::move(strides), offset);
}

Value Builder::pad(Value x, Shape before, Shape after, Value fill) {
  Shape to = shape(x);
  if (before.size() != to.size() || after.size() != to.size()) {
    fail(ErrorCode::invalid_model, "padding {} and {} does not fit shape {}", to_string(before), to_string(after),
         to_string(to));
  }
  if (type(fill) != type(x) || program_[fill].size != 1)
    fail(ErrorCode::invalid_model, "the padding must be one {}", name_of(type(x)));
  fill = reshape(fill, {});
  for (std::int64_t axis = 0; axis < rank(x); ++axis) {
    if (std::max(before[axis], after[axis]) > kMaxElements || std::min(before[axis], after[axis]) < -kMaxElements) {
      fail(ErrorCode::invalid_model, "the padding of axis {} is too large", axis);
    }
    const std::int64_t start = std::max<std::int64_t>(-before[axis], 0);
    const std::int64_t end = to[axis] + std::min<std::int64_t>(after[axis], 0);
    to[axis] += before[axis] + after[axis];
    before[axis] = std::max<std::int64_t>(before[axis], 0);
    if (start > 0 || end < program_[x].shape[axis]) x = slice(x, axis, start, std::max<std::int64_t>(end - start, 0));
  }
  if (program_[x].size == 0) return broadcast(fill, to);
  if (to == shape(x)) return x;
  return add({.op = Op::pad, .type = type(x), .shape = to, .operands = {x, fill}, .before = std::move(before)});
}

Value Builder::concat(std::vector<Value> parts, std::int64_t axis) {
  if (parts.empty() || axis < 0 || axis >= rank(parts[0]))
    fail(ErrorCode::invalid_model, "there is no axis {} to join along", axis);
  const ElementType element = type(parts[0]);
  Shape to = shape(parts[0]);
  to[axis] = 0;
  for (const Value part : parts) {
    Shape expected = to;
    if (rank(part) > axis) expected[axis] = shape(part)[axis];
    if (shape(part) != expected || type(part) != element) {
      fail(ErrorCode::invalid_model, "cannot join {} {} and {} {} along axis {}", name_of(element),
           to_string(shape(parts[0])), name_of(type(part)), to_string(shape(part)), axis);
    }
    to[axis] += expected[axis];
    element_count(to);
  }
  std::erase_if(parts, [&](Value part) { return program_[part].size == 0; });
  // Build a wide concat as a tree of narrow ones. Kernels take a limited number of arguments, and a tree can be split
  // among several.
  constexpr std::ptrdiff_t kWidest = 32;
  while (std::ssize(parts) > kWidest) {
    std::vector<Value> joined;
    for (std::ptrdiff_t i = 0; i < std::ssize(parts); i += kWidest) {
      joined.push_back(concat({parts.begin() + i, parts.begin() + std::min(i + kWidest, std::ssize(parts))}, axis));
    }
    parts = joined;
  }
  if (parts.size() == 1) return parts[0];
  return add({.op = Op::concat, .type = element, .shape = to, .operands = std::move(parts), .axis = axis});
}

}  // namespace reprise::ir
