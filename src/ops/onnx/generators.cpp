// Operators whose results come from attributes, shapes and a few numbers.
#include <algorithm>
#include <cmath>

#include "ops/common/provenance.hpp"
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

/// `bounds` are the start, the limit and the step.
Dim range_length(const Dims& bounds) {
  const std::int64_t step = bounds[2].pin();
  if (step == 0) invalid("the step is 0");
  return step > 0 ? count_between(bounds[0], bounds[1], step)
                  : count_between(bounds[1], bounds[0], -static_cast<std::uint64_t>(step));
}

/// The value of a float scalar that is a small whole number: a constant, or an extent that was cast.
std::optional<Dim> as_whole_number(const Call& call, Expr x) {
  // The difference of two such numbers is exact in float32.
  constexpr std::int64_t kLargest = 1 << 23;
  if (x.is_constant()) {
    const double number = call.known_numbers(x)[0];
    if (number != std::floor(number) || std::abs(number) > kLargest) return std::nullopt;
    return static_cast<std::int64_t>(number);
  }
  const ir::Node& node = x.builder()[under_views(x).value()];
  if (node.op != ir::Op::map || node.function != Function::cast || node.size != 1 || is_half(x.type()))
    return std::nullopt;
  const Expr whole{x.builder(), node.operands[0]};
  if (whole.type() != ElementType::int64 || !follows_shapes(whole)) return std::nullopt;
  const Dim number = call.known_dim(whole);
  return number >= -kLargest && number <= kLargest ? std::optional{number} : std::nullopt;
}

/// As range_length(), for three float scalars.
Dim float_range_length(const Call& call, const Results& bounds) {
  Dims whole;
  for (const Expr bound : bounds) {
    if (const std::optional<Dim> number = as_whole_number(call, bound)) whole.push_back(*number);
  }
  if (whole.size() == bounds.size()) return range_length(whole);
  // As in ONNX Runtime 1.26, the difference is rounded to float32 and the quotient is not.
  const Expr step = bounds[2].cast(ElementType::float64);
  const Expr steps = (bounds[1].wide() - bounds[0].wide()).cast(ElementType::float64) / step;
  // The second number is 0 for a step of 0, and the third for a NaN.
  const Results wanted{max(steps.apply(Function::ceil), 0), abs(step.apply(Function::sign)), min(abs(steps) + 1, 1)};
  const Dims known = call.known_dims(stack(wanted, 0).cast(ElementType::int64));
  if (known[1] == 0) invalid("the step is 0");
  if (known[2] == 0) invalid("the number of elements is NaN");
  return known[0];
}

Expr range(const Call& call) {
  Results bounds{call[0].reshape({}), call[1].reshape({}), call[2].reshape({})};
  // Join the three bounds, so that one read-back fetches them all if they depend on data.
  const Expr joined = stack(bounds, 0);
  Dim length;
  if (is_float(joined.type())) {
    length = float_range_length(call, bounds);
  } else {
    const Dims known = call.known_dims(joined);
    length = range_length(known);
    for (std::size_t i = 0; i < bounds.size(); ++i) bounds[i] = joined.scalar(known[i]);
  }
  require_within(length, kMaxElements, "elements");
  const Expr start = bounds[0].wide();
  return multiply_add(call.iota(length).cast(start.type()), bounds[2].wide(), start).cast(joined.type());
}

Expr eye_like(const Call& call) {
  const Expr x = call.ranked(0, 2);
  return equal(x.positions(1) - x.positions(0), call.integer("k", 0)).cast(call.type("dtype", x.type()));
}

}  // namespace

Family generator_operators() {
  static constexpr Operator kOperators[] = {
      {"Constant", 1, kAllAndPacked, 0, constant},
      {"ConstantOfShape", 9, kAllAndFloat8, 1, constant_of_shape},
      {"EyeLike", 9, kAll, 1, eye_like},
      {"Range", 11, "f16,bf16,f32,f64,i16,i32,i64", 3, range},
      {"Shape", 1, kAllAndPacked, 1, shape},
      {"Size", 1, kAllAndPacked, 1, [](const Call& call) { return call.dim_table({call[0].size()}).reshape({}); }},
  };
  return kOperators;
}

}  // namespace reprise::ops
