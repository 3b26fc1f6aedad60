// Operators whose results come from attributes, shapes and a few numbers.
#include <algorithm>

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
  return value.reshape({}).broadcast(call.known_dims(call[0]));
}

Expr shape(const Call& call) {
  const std::int64_t rank = call[0].rank();
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = bound(call.integer("start", 0));
  return call.dim_table(call[0].extents(start, std::max(start, bound(call.integer("end", rank)))));
}

/// The result of a Range: `length` numbers from the scalar `start`, `step` apart.
Expr progression(const Call& call, Expr start, Expr step, const Dim& length) {
  require_within(length, kMaxElements, "elements");
  return multiply_add(call.iota(length).cast(start.wide().type()), step.wide(), start.wide()).cast(start.type());
}

Expr float_range(const Call& call, Expr start, Expr limit, Expr step) {
  // As in ONNX Runtime 1.26, the difference is rounded to float32 and the quotient is not.
  const Expr steps = (limit.wide() - start.wide()).cast(ElementType::float64) / step.cast(ElementType::float64);
  // The second number is 0 for a step of 0, and the third for a NaN.
  const Expr wanted = stack(
      {max(steps.apply(Function::ceil), 0), abs(step.cast(steps.type()).apply(Function::sign)), min(abs(steps) + 1, 1)},
      0);
  const Dims known = call.known_dims(wanted.cast(ElementType::int64));
  if (known[1] == 0) invalid("the step is 0");
  if (known[2] == 0) invalid("the number of elements is NaN");
  return progression(call, start, step, known[0]);
}

/// The number of elements from `low` to below `high`, `stride` apart.
Dim count_between(const Dim& low, const Dim& high, std::uint64_t stride) {
  if (!low.is_fixed() || !high.is_fixed())
    return high <= low ? 0 : ceil_div(high - low, std::min<std::uint64_t>(stride, kMaxElements));
  if (high.pin() <= low.pin()) return 0;
  // Unsigned, so that no difference overflows.
  const std::uint64_t count = (static_cast<std::uint64_t>(high.pin()) - low.pin() - 1) / stride + 1;
  require_within(static_cast<double>(count), kMaxElements, "elements");
  return count;
}

Expr range(const Call& call) {
  const Results given{call[0].reshape({}), call[1].reshape({}), call[2].reshape({})};
  // Join the three bounds, so that one read-back fetches them all if they depend on data.
  const Expr joined = stack(given, 0);
  if (is_float(joined.type())) return float_range(call, given[0], given[1], given[2]);
  const Dims bounds = call.known_dims(joined);
  const std::int64_t step = bounds[2].pin();
  if (step == 0) invalid("the step is 0");
  const Dim length = step > 0 ? count_between(bounds[0], bounds[1], step)
                              : count_between(bounds[1], bounds[0], -static_cast<std::uint64_t>(step));
  return progression(call, joined.scalar(bounds[0]), joined.scalar(Dim{step}), length);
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
      {"Size", 1, kAllAndPacked, 1, [](const Call& call) { return call.dim_table({call[0].size()}).reshape({}); }},
  };
  return kOperators;
}

}  // namespace reprise::ops
