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

/// Splits a position into its last coordinate and the rest. With symbols, the coordinate may lie outside the extent.
Size::Division split_off(const Size& position, const Size& extent) {
  Size::Division parts = position.divide_terms(extent);
  const Size carry = extent.is_fixed() ? floor_div(parts.rest.constant(), extent) : parts.rest.most() < 0 ? -1 : 0;
  return {parts.quotient + carry, parts.rest - carry * extent};
}

/// Tries to merge a view of the view `inner` into one view of `inner`'s operand, by updating `strides` and `offset`.
/// That works if stepping along the outer view's axes never carries from one axis of `inner` into the next.
bool compose(const Node& inner, const Sizes& shape, Sizes& strides, Size& offset) {
  if (is_dense(inner)) return true;
  const std::vector<Dimension> dimensions = coalesce(inner.shape, inner.strides);
  // For each axis: its merged stride so far, and the part of its second element's position that is not yet split into
  // coordinates of `inner`.
  std::vector<std::pair<Size, Size>> axes(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) axes[axis].second = offset + strides[axis];
  Size rest = offset;
  Size start = inner.offset;
  for (std::size_t i = dimensions.size(); i-- > 0;) {
    const Size& extent = dimensions[i].extent;
    const auto take_coordinate = [&](Size& position) {
      Size::Division parts = i == 0 ? Size::Division{0, position} : split_off(position, extent);
      position = std::move(parts.quotient);
      return parts.rest;
    };
    const Size first = take_coordinate(rest);
    Size lowest = first;
    Size highest = first;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (strides[axis] == 0) continue;
      auto& [composed, second] = axes[axis];
      const Size step = take_coordinate(second) - first;
      if (step == 0) continue;
      composed += step * dimensions[i].stride;
      // The outermost coordinate is in range if all the others are.
      if (i == 0) continue;
      if (is_below(extent, shape[axis]) || (step.least() < 0 && step.most() > 0)) return false;
      (step.least() < 0 ? lowest : highest) += step * (shape[axis] - 1);
    }
    if (i != 0 && (lowest.least() < 0 || !is_below(highest, extent))) return false;
    start += first * dimensions[i].stride;
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = axes[axis].first;
  offset = start;
  return true;
}

}  // namespace

void Builder::check_bounds(Value source, const Sizes& shape, const Sizes& strides, const Size& offset) const {
  const Size& size = program_[source].size;
  Size lowest = offset;
  Size highest = offset;
  bool fits = size != 0;
  for (std::size_t axis = 0; axis < shape.size() && fits; ++axis) {
    const Size& stride = strides[axis];
    if (stride == 0) continue;
    // Checked first, so that the product cannot overflow.
    const std::int64_t room = kMaxElements / std::max<std::int64_t>(shape[axis].least() - 1, 1);
    fits = stride.most() >= -room && stride.least() <= room;
    if (fits) (is_less(stride, 0) ? lowest : highest) += stride * (shape[axis] - 1);
  }
  if (!fits || is_less(lowest, 0) || is_less(size - 1, highest)) {
    fail(ErrorCode::invalid_model, "a view of shape {} reaches outside its source of shape {}", text_of(shape),
         text_of(program_[source].shape));
  }
}

Value Builder::view(Value x, Sizes shape, Sizes strides, Size offset) {
  if (shape.size() != strides.size()) fail(ErrorCode::internal, "a view needs one stride for each axis");
  if (checked_count(shape) == 0) return empty(type(x), std::move(shape));
  shape = current(std::move(shape));
  strides = current(std::move(strides));
  offset = current(offset);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  check_bounds(x, shape, strides, offset);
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

Value Builder::reshape(Value x, Sizes to) {
  if (to == program_[x].shape && program_[x].size != 0) return unchanged(x);
  if (!may_be_equal(checked_count(to), program_[x].size))
    fail(ErrorCode::invalid_model, "cannot reshape {} to {}", text_of(shape(x)), text_of(to));
  Sizes strides = dense_strides(to);
  return view(x, std::move(to), std::move(strides));
}

Value Builder::transpose(Value x, const Axes& permutation) {
  const Sizes& from = program_[x].shape;
  for (std::int64_t i = 0; i < std::ssize(permutation) || i < rank(x); ++i) {
    if (permutation.size() != from.size() || std::ranges::count(permutation, i) != 1) {
      fail(ErrorCode::invalid_model, "{} is not a permutation of the axes of shape {}", to_string(permutation),
           text_of(from));
    }
  }
  if (std::ranges::is_sorted(permutation) && program_[x].size != 0) return unchanged(x);
  const Sizes from_strides = dense_strides(from);
  Sizes to(from.size());
  Sizes strides(from.size());
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    to[axis] = from[permutation[axis]];
    strides[axis] = from_strides[permutation[axis]];
  }
  return view(x, std::move(to), std::move(strides));
}

Value Builder::broadcast(Value x, Sizes to) {
  const Sizes& from = program_[x].shape;
  if (from == to) return x;
  const auto fits = [&](const Size& own, const Size& wanted) {
    return own == 1 || may_be_equal(own, wanted) || is_equal(own, 1);
  };
  if (from.size() > to.size() || !std::equal(from.rbegin(), from.rend(), to.rbegin(), fits)) {
    common_shape(from, to);  // Throws a clearer error if the shapes are incompatible.
    fail(ErrorCode::invalid_model, "cannot broadcast {} to {}", text_of(from), text_of(to));
  }
  Sizes strides(to.size());
  Size stride = 1;
  for (std::size_t axis = from.size(); axis-- > 0; stride *= from[axis]) {
    // A guard may say that an extent is 1 without changing its formula.
    const std::size_t place = to.size() - from.size() + axis;
    if (current(from[axis]) != 1 && may_be_equal(from[axis], to[place])) strides[place] = stride;
  }
  return view(x, std::move(to), std::move(strides));
}

Value Builder::slice(Value x, std::int64_t axis, const Size& start, const Size& count, std::int64_t step) {
  Sizes to = shape(x);
  if (axis < 0 || axis >= rank(x))
    fail(ErrorCode::invalid_model, "shape {} has no axis {} to slice", text_of(to), axis);
  const Size extent = to[axis];
  const auto is_outside = [&](const Size& position) { return is_less(position, 0) || is_less(extent - 1, position); };
  if (current(count).most() <= 1) step = 1;
  const bool is_empty = is_equal(count, 0);
  const std::int64_t longest_step = kMaxElements / (std::max<std::int64_t>(count.least(), 2) - 1);
  if (is_less(count, 0) || (!is_empty && (is_outside(start) || is_less(extent, count) || step < -longest_step ||
                                          step > longest_step || is_outside(start + (count - 1) * step)))) {
    const auto number = [&](const Size& size) { return symbols_ != nullptr ? dim(size).example() : size.most(); };
    fail(ErrorCode::invalid_model, "{} elements from {} in steps of {} do not fit axis {} of {}", number(count),
         number(start), step, axis, text_of(to));
  }
  Sizes strides = dense_strides(to);
  const Size offset = is_empty ? 0 : start * strides[axis];
  strides[axis] *= step;
  to[axis] = count;
  return view(x, std::move(to), std::move(strides), offset);
}

Value Builder::pad(Value x, Sizes before, Sizes after, Value fill) {
  Sizes to = shape(x);
  if (before.size() != to.size() || after.size() != to.size()) {
    fail(ErrorCode::invalid_model, "padding {} and {} does not fit shape {}", text_of(before), text_of(after),
         text_of(to));
  }
  if (type(fill) != type(x) || program_[fill].size != 1)
    fail(ErrorCode::invalid_model, "the padding must be one {}", name_of(type(x)));
  fill = reshape(fill, {});
  for (std::int64_t axis = 0; axis < rank(x); ++axis) {
    const auto is_huge = [](const Size& amount) {
      return amount.least() > kMaxElements || amount.most() < -kMaxElements;
    };
    if (is_huge(before[axis]) || is_huge(after[axis]))
      fail(ErrorCode::invalid_model, "the padding of axis {} is too large", axis);
    const Size start = is_less(before[axis], 0) ? -before[axis] : 0;
    const Size cropped = start + (is_less(after[axis], 0) ? -after[axis] : 0);
    const Size count = to[axis] - cropped;
    to[axis] += before[axis] + after[axis];
    before[axis] += start;
    if (cropped != 0) x = slice(x, axis, start, is_less(count, 0) ? 0 : count);
  }
  if (program_[x].size == 0) return broadcast(fill, to);
  if (to == shape(x)) return x;
  return add({.op = Op::pad, .type = type(x), .shape = to, .operands = {x, fill}, .before = std::move(before)});
}

Value Builder::concat(std::vector<Value> parts, std::int64_t axis) {
  if (parts.empty() || axis < 0 || axis >= rank(parts[0]))
    fail(ErrorCode::invalid_model, "there is no axis {} to join along", axis);
  const ElementType element = type(parts[0]);
  Sizes to = shape(parts[0]);
  to[axis] = 0;
  for (const Value part : parts) {
    Sizes expected = to;
    if (rank(part) > axis) expected[axis] = shape(part)[axis];
    if (!may_be_equal(shape(part), expected) || type(part) != element) {
      fail(ErrorCode::invalid_model, "cannot join {} {} and {} {} along axis {}", name_of(element),
           text_of(shape(parts[0])), name_of(type(part)), text_of(shape(part)), axis);
    }
    to[axis] += expected[axis];
    checked_count(to);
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

Value Builder::update(Value base, Value rows, Value starts, Value ends, std::int64_t axis, Tail tail) {
  const Sizes whole = shape(base);
  Sizes expected = whole;
  if (rank(rows) > axis) expected.at(axis) = shape(rows)[axis];
  if (!may_be_equal(shape(rows), expected) || type(rows) != type(base)) {
    fail(ErrorCode::invalid_model, "cannot write {} {} into {} {} along axis {}", name_of(type(rows)),
         text_of(shape(rows)), name_of(type(base)), text_of(whole), axis);
  }
  if (program_[rows].size == 0) {
    if (tail == Tail::kept || program_[base].size == 0) return base;
    return update(base, base, starts, starts, axis, tail);
  }
  const Sizes outer{whole.begin(), whole.begin() + axis};
  return add({.op = Op::update,
              .type = type(base),
              .shape = whole,
              .operands = {base, rows, broadcast(starts, outer), broadcast(ends, outer)},
              .axis = axis,
              .index = static_cast<std::int64_t>(tail)});
}

}  // namespace reprise::ir
