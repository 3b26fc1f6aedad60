// Operators whose results come from attributes, shapes and a few numbers.
#include <algorithm>
#include <cmath>

#include "ops/operators.hpp"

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

double range_length(const Call& call) {
  if (is_float(call[0].type())) {
    const auto number = [&](std::size_t input) { return call.known_numbers(call[input].reshape({}))[0]; };
    if (number(2) == 0) invalid("the step is 0");
    return std::ceil((number(1) - number(0)) / number(2));
  }
  const std::int64_t start = call.known_integer(call[0]);
  const std::int64_t limit = call.known_integer(call[1]);
  const std::int64_t step = call.known_integer(call[2]);
  if (step == 0) invalid("the step is 0");
  if (step > 0 ? limit <= start : limit >= start) return 0;
  // Unsigned, so that no difference overflows.
  const std::uint64_t sign = step > 0 ? 1 : -1;
  const std::uint64_t length = (sign * limit - sign * start - 1) / (sign * step) + 1;
  return static_cast<double>(length);
}

Expr range(const Call& call) {
  const double length = std::max(range_length(call), 0.0);
  require_within(length, kMaxElements, "elements");
  const auto number = [&](std::size_t input) { return call.constant(call.known(call[input])).reshape({}).wide(); };
  const Expr steps = call.iota(static_cast<std::int64_t>(length)).cast(number(0).type());
  return (steps * number(2) + number(0)).cast(call[0].type());
}

Expr eye_like(const Call& call) {
  const Expr x = call.ranked(0, 2);
  return equal(x.positions(1) - x.positions(0), call.integer("k", 0)).cast(call.type("dtype", x.type()));
}

/// Its shape depends on its data, so only a constant is taken: exporters write ranges this way.
Expr non_zero(const Call& call) {
  if (!call[0].is_constant()) unsupported("NonZero of tensor data, which gives a shape that depends on data,");
  const Expr x = call[0].rank() == 0 ? call[0].unsqueeze(0) : call[0];
  const Ints flags = call.known_integers(x.cast(ElementType::boolean));
  Ints found;
  for (std::int64_t i = 0; i < x.size(); ++i) {
    if (flags[i] != 0) found.push_back(i);
  }
  const Expr strides = call.table(dense_strides(x.shape())).unsqueeze(1);
  return call.table(found) / strides % call.table(x.shape()).unsqueeze(1);
}

constexpr Operator kOperators[] = {
    {"Constant", 0, constant},
    {"ConstantOfShape", 1, constant_of_shape},
    {"EyeLike", 1, eye_like},
    {"NonZero", 1, non_zero},
    {"Range", 3, range},
    {"Shape", 1, shape},
    {"Size", 1, [](const Call& call) { return call.table({call[0].size()}).reshape({}); }},
};

}  // namespace

Family generator_operators() { return kOperators; }

}  // namespace reprise::ops
