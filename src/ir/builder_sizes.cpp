// The Builder's questions about sizes: with guards during lowering, and by proof alone in a pass.
#include <algorithm>

#include "core/error.hpp"
#include "ir/builder.hpp"
#include "ir/symbols.hpp"

namespace reprise::ir {

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& other = a.size() >= b.size() ? b : a;
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    Dim& extent = result[result.size() - other.size() + axis];
    // In this order, an extent that may be 1 is asked about that only if the answer matters.
    if (is_same(other[axis], 1) || (!is_same(extent, 1) && extent == other[axis])) continue;
    if (extent == 1) {
      extent = other[axis];
    } else if (other[axis] != 1) {
      fail(ErrorCode::invalid_model, "shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

bool has_fixed_sizes(const Node& node) {
  return node.offset.is_fixed() && is_fixed(node.shape) && is_fixed(node.strides) && is_fixed(node.before) &&
         is_fixed(node.parameters);
}

Dims Builder::dims(const Sizes& sizes) const {
  Dims result(sizes.size());
  std::ranges::transform(sizes, result.begin(), [&](const Size& size) { return dim(size); });
  return result;
}

Size Builder::current(const Size& size) const { return symbols_ != nullptr ? symbols_->resolve(size) : size; }

Sizes Builder::current(Sizes sizes) const {
  for (Size& size : sizes) {
    if (!size.is_fixed()) size = current(size);
  }
  return sizes;
}

bool Builder::is_equal(const Size& a, const Size& b) const {
  return a == b || (symbols_ != nullptr && dim(a) == dim(b));
}

bool Builder::is_less(const Size& a, const Size& b) const {
  return symbols_ != nullptr ? dim(a) < dim(b) : is_below(a, b);
}

bool Builder::may_be_equal(const Size& a, const Size& b) const {
  return symbols_ != nullptr ? is_equal(a, b) : !is_below(a, b) && !is_below(b, a);
}

bool Builder::may_be_equal(const Sizes& a, const Sizes& b) const {
  return std::ranges::equal(a, b, [&](const Size& one, const Size& other) { return may_be_equal(one, other); });
}

/// Exactly 0 if the shape is empty, and otherwise never 0 in any run.
Size Builder::checked_count(const Sizes& shape) const {
  if (is_fixed(shape)) return element_count(fixed(shape));
  if (symbols_ != nullptr) element_count(dims(shape));
  if (std::ranges::any_of(shape, [&](const Size& extent) { return is_equal(extent, 0); })) return 0;
  return current(product(shape));
}

std::string Builder::text_of(const Sizes& shape) const {
  return symbols_ != nullptr || is_fixed(shape) ? to_string(dims(shape)) : to_string(shape);
}

Sizes Builder::common_shape(const Sizes& a, const Sizes& b) const {
  if (symbols_ != nullptr || (is_fixed(a) && is_fixed(b))) return sizes_of(broadcast_shapes(dims(a), dims(b)));
  Sizes result = a.size() >= b.size() ? a : b;
  const Sizes& other = a.size() >= b.size() ? b : a;
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    Size& extent = result[result.size() - other.size() + axis];
    if (extent == 1) extent = other[axis];
  }
  return result;
}

}  // namespace reprise::ir
