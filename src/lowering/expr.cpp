#include "lowering/expr.hpp"

#include <numeric>

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "lowering/float8.hpp"

namespace reprise::lowering {

std::int64_t checked_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) fail(ErrorCode::invalid_model, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Dims Expr::shape() const { return builder_->dims(builder()[value_].shape); }
ElementType Expr::type() const { return builder_->type(value_); }
std::int64_t Expr::rank() const { return builder_->rank(value_); }
Dim Expr::size() const { return builder_->dim(builder()[value_].size); }
bool Expr::is_constant() const { return builder()[value_].is_constant; }
std::int64_t Expr::axis(std::int64_t axis) const { return checked_axis(axis, rank()); }
Dim Expr::extent(std::int64_t axis) const { return builder_->dim(builder()[value_].shape[this->axis(axis)]); }

Axes Expr::axes(Axes axes) const {
  for (std::int64_t& each : axes) each = axis(each);
  return axes;
}

Axes Expr::axes_from(std::int64_t first) const {
  Axes result(extents(first).size());
  std::iota(result.begin(), result.end(), first);
  return result;
}

Dims Expr::extents(std::int64_t first, std::optional<std::int64_t> end) const {
  const Dims all = shape();
  const std::int64_t last = end.value_or(rank());
  if (first < 0 || first > last || last > rank()) {
    fail(ErrorCode::invalid_model, "shape {} has too few axes", to_string(all));
  }
  return {all.begin() + first, all.begin() + last};
}

Expr Expr::scalar(double number) const { return with(builder_->scalar(type(), number)); }

Expr Expr::scalar(const Dim& number) const {
  const ir::Size size = number.size();
  constexpr std::int64_t kExactInDouble = std::int64_t{1} << 53;
  if (size.is_fixed() && size.fixed() > -kExactInDouble && size.fixed() < kExactInDouble)
    return scalar(static_cast<double>(size.fixed()));
  return with(builder_->size(size)).cast(type());
}

Expr Expr::positions(std::int64_t axis) const {
  return with(builder_->iota(extent(axis).size())).unsqueeze(-1, rank() - 1 - this->axis(axis));
}

Expr Expr::apply(Function function) const { return with(builder_->map(function, {value_})); }

Expr Expr::as(ElementType type) const {
  Expr result = with(value_);
  if (is_packed_type(type)) result.packed_type_ = type;
  return result;
}

Expr Expr::cast(ElementType type) const {
  if (type == onnx_type()) return *this;
  if (is_float8(type)) return to_float8(*this, type);
  if (is_float8(onnx_type())) return from_float8(*this).cast(type);
  if (!is_nibble(type)) return with(builder_->cast(value_, type));
  // ONNX rounds to the nearest integer here, and keeps its low four bits.
  const Expr whole = is_float(this->type()) ? apply(Function::round).cast(ElementType::int64) : *this;
  const Expr low = whole.cast(unpacked_type(type)) & 15;
  return (type == ElementType::int4 ? binary(Function::bit_xor, low, 8) - 8 : low).as(type);
}

Expr Expr::wide() const { return is_half(type()) || is_float8(onnx_type()) ? cast(ElementType::float32) : *this; }
Expr Expr::real() const { return is_float(type()) ? wide() : cast(ElementType::float64); }

Expr Expr::reshape(const Dims& shape) const { return moved(builder_->reshape(value_, sizes_of(shape))); }

Expr Expr::merge(std::int64_t first, std::int64_t end) const {
  return reshape(join(join(extents(0, first), {ir::element_count(extents(first, end))}), extents(end)));
}

Expr Expr::split(std::int64_t axis, const Dims& parts) const {
  axis = this->axis(axis);
  return reshape(join(join(extents(0, axis), parts), extents(axis + 1)));
}

Expr Expr::unsqueeze(std::int64_t axis, std::int64_t count) const {
  Dims to = shape();
  if (count > 0) to.insert(to.begin() + checked_axis(axis, rank() + 1), count, 1);
  return reshape(to);
}

Expr Expr::transpose(const Axes& permutation) const { return moved(builder_->transpose(value_, permutation)); }

Expr Expr::move_axis(std::int64_t from, std::int64_t to) const {
  Axes order = axes_from(0);
  order.erase(order.begin() + axis(from));
  order.insert(order.begin() + axis(to), axis(from));
  return transpose(order);
}

Expr Expr::broadcast(const Dims& shape) const { return moved(builder_->broadcast(value_, sizes_of(shape))); }

Expr Expr::view(const Dims& shape, const Dims& strides) const {
  return moved(builder_->view(value_, sizes_of(shape), sizes_of(strides)));
}

Expr Expr::slice(std::int64_t axis, const Dim& start, const Dim& count, std::int64_t step) const {
  return moved(builder_->slice(value_, this->axis(axis), start.size(), count.size(), step));
}

Expr Expr::at(std::int64_t axis, const Dim& position) const { return slice(axis, position, 1).split(axis, {}); }
Expr Expr::flip(std::int64_t axis) const { return slice(axis, extent(axis) - 1, extent(axis), -1); }

Expr Expr::pad(const Dims& before, const Dims& after, const Term& fill) const {
  return moved(builder_->pad(value_, sizes_of(before), sizes_of(after), fill.beside(*this).value()));
}

Expr Expr::pad_axis(std::int64_t axis, const Dim& before, const Dim& after, const Term& fill) const {
  Dims all_before(rank());
  Dims all_after(rank());
  all_before[this->axis(axis)] = before;
  all_after[this->axis(axis)] = after;
  return pad(all_before, all_after, fill);
}

Expr Expr::gather(std::int64_t axis, Expr indices) const {
  return moved(builder_->gather(value_, indices.value(), this->axis(axis)));
}

Expr Expr::reduce(Function function, const Axes& axes) const {
  return with(builder_->reduce(function, value_, this->axes(axes), true));
}

Expr Expr::sum(const Axes& axes) const { return reduce(Function::add, axes); }

Expr Expr::mean(const Axes& axes) const {
  const Expr total = sum(axes);
  Dim count = 1;
  for (const std::int64_t each : axes) count *= extent(each);
  return total / count;
}

Expr Expr::fold(Function function) const { return with(builder_->reduce(function, value_, {axis(-1)}, false)); }

Expr binary(Function function, const Term& a, const Term& b) {
  const Expr left = a.beside(b);
  return {left.builder(), left.builder().map(function, {left.value(), b.beside(a).value()})};
}

Expr operator+(const Term& a, const Term& b) { return binary(Function::add, a, b); }
Expr operator-(const Term& a, const Term& b) { return binary(Function::sub, a, b); }
Expr operator*(const Term& a, const Term& b) { return binary(Function::mul, a, b); }
Expr operator/(const Term& a, const Term& b) { return binary(Function::div, a, b); }
Expr operator%(const Term& a, const Term& b) { return binary(Function::rem, a, b); }
Expr operator<(const Term& a, const Term& b) { return binary(Function::less, a, b); }
Expr operator<=(const Term& a, const Term& b) { return binary(Function::less_equal, a, b); }
Expr operator>(const Term& a, const Term& b) { return b < a; }
Expr operator>=(const Term& a, const Term& b) { return b <= a; }
Expr operator&(const Term& a, const Term& b) { return binary(Function::bit_and, a, b); }
Expr operator|(const Term& a, const Term& b) { return binary(Function::bit_or, a, b); }
Expr operator-(Expr x) { return x.apply(Function::neg); }
Expr operator~(Expr x) { return x.apply(Function::bit_not); }
Expr equal(const Term& a, const Term& b) { return binary(Function::equal, a, b); }
Expr min(const Term& a, const Term& b) { return binary(Function::min, a, b); }
Expr max(const Term& a, const Term& b) { return binary(Function::max, a, b); }
Expr clamp(Expr x, const Term& lowest, const Term& highest) { return min(max(x, lowest), highest); }
Expr abs(Expr x) { return x.apply(Function::abs); }
Expr exp(Expr x) { return x.apply(Function::exp); }
Expr log(Expr x) { return x.apply(Function::log); }
Expr sqrt(Expr x) { return x.apply(Function::sqrt); }
Expr tanh(Expr x) { return x.apply(Function::tanh); }
Expr sigmoid(Expr x) { return x.apply(Function::sigmoid); }

Expr product_term(const Term& a, const Term& b) {
  const Expr left = a.beside(b);
  return {left.builder(), left.builder().product_term(left.value(), b.beside(a).value())};
}

Expr multiply_add(const Term& a, const Term& b, const Term& c) { return product_term(a, b) + c; }

Expr select(Expr condition, const Term& when_true, const Term& when_false) {
  ir::Builder& builder = condition.builder();
  return {builder, builder.map(Function::select, {condition.value(), when_true.beside(when_false).value(),
                                                  when_false.beside(when_true).value()})};
}

Expr pow(Expr x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5) return x.apply(Function::pow_half);
  if (exponent == -0.5) return 1 / x.apply(Function::pow_half);
  if (exponent == -1) return 1 / x;
  return binary(Function::pow, x, exponent);
}

Expr concat(const std::vector<Expr>& parts, std::int64_t axis) {
  if (parts.empty()) fail(ErrorCode::invalid_model, "there is nothing to join");
  std::vector<ir::Value> values;
  values.reserve(parts.size());
  for (const Expr part : parts) values.push_back(part.value());
  return Expr{parts[0].builder(), parts[0].builder().concat(values, parts[0].axis(axis))}.as(parts[0].onnx_type());
}

Expr stack(std::vector<Expr> parts, std::int64_t axis) {
  for (Expr& part : parts) part = part.unsqueeze(axis);
  return concat(parts, axis);
}

Expr contract(Expr a, Expr b) {
  ir::Builder& builder = a.builder();
  return {builder, builder.cast(builder.contract(a.value(), b.value()), a.type())};
}

}  // namespace reprise::lowering
