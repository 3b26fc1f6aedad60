#include "ir/dim.hpp"

#include <algorithm>

#include "ir/symbols.hpp"

namespace reprise::ir {
namespace {

Shape examples_of(const Dims& dims) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), &Dim::example);
  return shape;
}

}  // namespace

Size Dim::size() const { return symbols_ != nullptr ? symbols_->resolve(size_) : size_; }

std::int64_t Dim::example() const { return symbols_ != nullptr ? size_.at(symbols_->values()) : size_.fixed(); }

std::int64_t Dim::pin() const {
  const std::int64_t value = example();
  is_equal(*this, value);
  return value;
}

std::int64_t Dim::most() const { return symbols_ != nullptr ? symbols_->bucket(size_).most() : size_.most(); }

Dim Dim::beside(const Dim& other, Size result) const {
  // A loop may square a formula in each step. Past this, a narrow plan is the lesser evil.
  constexpr std::size_t kHeaviest = 1024;
  const bool is_heavy = weight_of(result) > kHeaviest;
  Dim dim{std::move(result), symbols_ != nullptr ? symbols_ : other.symbols_};
  if (!is_heavy) return dim;
  for_each_symbol(dim.size_, [&](std::size_t number) {
    Dim{Size::symbol(number, {-kUnbounded, kUnbounded}), dim.symbols_}.pin();
  });
  return dim.example();
}

Dim Dim::quotient(const Dim& a, const Dim& b) {
  if (b == 0) return 0;
  if (const std::optional<Size> exact = a.size().divided_by(b.size())) return a.beside(b, *exact);
  if (a.is_fixed() && b.is_fixed()) return a.example() / b.example();
  if (b < 0) return -quotient(a, -b);
  return a < 0 ? -floor_div(-a, b) : floor_div(a, b);
}

bool Dim::is_equal(const Dim& a, const Dim& b) {
  const Size left = a.size();
  const Size right = b.size();
  if (left == right) return true;
  if (is_below(left, right) || is_below(right, left)) return false;
  return (a.symbols_ != nullptr ? a : b).symbols_->is_zero(left - right);
}

bool Dim::is_less(const Dim& a, const Dim& b) {
  const Size left = a.size();
  const Size right = b.size();
  if (is_below(left, right)) return true;
  if (is_at_most(right, left)) return false;
  return (a.symbols_ != nullptr ? a : b).symbols_->is_negative(left - right);
}

Dims dims_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

Sizes sizes_of(const Dims& dims) {
  Sizes sizes(dims.size());
  std::ranges::transform(dims, sizes.begin(), &Dim::size);
  return sizes;
}

Shape pin(const Dims& dims) {
  Shape shape;
  for (const Dim& dim : dims) shape.push_back(dim.pin());
  return shape;
}

Dim element_count(const Dims& shape) {
  for (const Dim& extent : shape) {
    if (extent < 0) fail(ErrorCode::invalid_argument, "shape {} has the negative extent {}", to_string(shape), extent);
  }
  // This run stands for the others, whose counts are at most a few times its own.
  element_count(examples_of(shape));
  Dim count = 1;
  for (const Dim& extent : shape) count *= extent;
  return count;
}

std::string to_string(const Dims& shape) { return to_string(examples_of(shape)); }

}  // namespace reprise::ir
