// Operators whose results come from attributes, shapes and a few numbers.
#include <algorithm>
#include <array>
#include <cmath>

#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr constant(const Call& call) {
  if (call.has("value_int")) return call.table({call.integer("value_int")}).reshape({});
  if (call.has("value_ints")) return call.table(call.integers("value_ints"));
  if (call.has("value_float")) return call.full(ElementType::float32, {}, call.number("value_float"));
  if (call.has("value_floats")) {
    const std::vector<float> values = call.numbers("value_floats");
    return call.table({values.begin(), values.end()}, ElementType::float32);
  }
  if (call.has("value_string") || call.has("value_strings")) unsupported("the element type string");
  if (call.has("sparse_value")) unsupported("a sparse tensor");
  return call.weight(call.tensor("value"));
}

Expr constant_of_shape(const Call& call) {
  const Expr value = call.has("value") ? call.constant(call.tensor("value")) : call.full(ElementType::float32, {}, 0);
  return value.reshape({}).broadcast(call.known_integers(call[0]));
}

Expr shape(const Call& call) {
  const std::int64_t rank = call[0].rank();
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = bound(call.integer("start", 0));
  return call.table(call[0].extents(start, std::max(start, bound(call.integer("end", rank)))));
}

/// `bounds` are the start, the limit and the step.
double range_length(const Call& call, Expr bounds) {
  if (is_float(bounds.type())) {
    const std::vector<double> numbers = call.known_numbers(bounds);
    if (numbers[2] == 0) invalid("the step is 0");
    // As in ONNX Runtime 1.26, the difference is rounded to float32 and the quotient is not.
    const double span = numbers[1] - numbers[0];
    return std::ceil((bounds.type() == ElementType::float64 ? span : static_cast<float>(span)) / numbers[2]);
  }
  const Ints numbers = call.known_integers(bounds);
  const auto [start, limit, step] = std::array{numbers[0], numbers[1], numbers[2]};
  if (step == 0) invalid("the step is 0");
  if (step > 0 ? limit <= start : limit >= start) return 0;
  // Unsigned, so that no difference overflows.
  const std::uint64_t sign = step > 0 ? 1 : -1;
  const std::uint64_t length = (sign * limit - sign * start - 1) / (sign * step) + 1;
  return static_cast<double>(length);
}

Expr range(const Call& call) {
  // Concatenate the three bounds, so that one read-back fetches them all if they depend on data.
  const Expr bounds =
      call.constant(call.known(concat({call[0].reshape({1}), call[1].reshape({1}), call[2].reshape({1})}, 0)));
  const double length = std::max(range_length(call, bounds), 0.0);
  require_within(length, kMaxElements, "elements");
  const auto number = [&](std::int64_t i) { return call.constant(call.known(bounds.at(0, i))).wide(); };
  const Expr steps = call.iota(static_cast<std::int64_t>(length)).cast(number(0).type());
  return multiply_add(steps, number(2), number(0)).cast(call[0].type());
}

Expr eye_like(const Call& call) {
  const Expr x = call.ranked(0, 2);
  return equal(x.positions(1) - x.positions(0), call.integer("k", 0)).cast(call.type("dtype", x.type()));
}

}  // namespace

Family generator_operators() {
  static constexpr Operator kOperators[] = {
      {"Constant", 1, kAllAndPacked, 0, constant},
      {"ConstantOfShape", 9, kAll, 1, constant_of_shape},
      {"EyeLike", 9, kAll, 1, eye_like},
      {"Range", 11, "f16,bf16,f32,f64,i16,i32,i64", 3, range},
      {"Shape", 1, kAllAndPacked, 1, shape},
      {"Size", 1, kAllAndPacked, 1, [](const Call& call) { return call.table({call[0].size()}).reshape({}); }},
  };
  return kOperators;
}

}  // namespace reprise::ops
