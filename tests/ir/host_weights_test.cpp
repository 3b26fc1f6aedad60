#include "ir/host_weights.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/element_type.hpp"
#include "ir/builder.hpp"
#include "ir/evaluator.hpp"

namespace reprise::ir {
namespace {

using enum ElementType;

class Weights : public ::testing::TestWithParam<ElementType> {
 protected:
  /// Quarters, so that a sum is exact in any order.
  Value random(Shape shape) {
    Tensor tensor{GetParam(), std::move(shape)};
    visit_type(GetParam(), [&]<class T>(std::type_identity<T>) {
      for (T& value : tensor.mutable_values<T>()) value = static_cast<T>(static_cast<float>(generator() % 15 + 1) / 4);
    });
    return b.constant(tensor);
  }

  /// One evaluator takes them all, so each meets memory that the ones before have used.
  void expect_as_reference(const std::vector<Value>& values) {
    WeightEvaluator evaluator{b.program()};
    for (const Value value : values) {
      const Tensor expected = Evaluator{b.program()}.evaluate(value);
      const Tensor actual = evaluator.evaluate(value);
      EXPECT_EQ(actual.shape(), expected.shape());
      EXPECT_TRUE(std::ranges::equal(actual.bytes(), expected.bytes())) << "value " << value.id;
    }
  }

  Builder b;
  std::mt19937 generator{1};
};

TEST_P(Weights, ScaledJoinedAndPackedAreAsTheReference) {
  const Value w = random({70, 131});
  const Value by_row = b.map(Function::div, {w, random({70, 1})});
  const Value by_column = b.map(Function::sub, {b.map(Function::mul, {w, random({131})}), random({})});
  const Value padded = b.pad(b.concat({by_row, by_column}, 0), {0, 1}, {4, 12}, b.scalar(GetParam(), 0));
  const Value packed = b.transpose(b.reshape(padded, {9, 16, 9, 16}), {2, 0, 3, 1});
  const Value wide = b.map(Function::mul, {b.cast(by_row, float32), b.cast(by_column, float32)});
  expect_as_reference({packed, padded, by_row, by_column, b.slice(by_row, 1, 5, 40), b.slice(by_row, 0, 9, 30), wide,
                       b.cast(wide, float16), b.map(Function::sqrt, {by_row}), b.broadcast(random({}), {3, 5000})});
}

TEST_P(Weights, SumsAreAsTheReference) {
  const Value w = b.cast(random({2, 5, 2500}), float32);
  const Value v = b.cast(random({2, 3, 2500}), float32);
  expect_as_reference({b.contract(w, v), b.contract(v, w), b.reduce(Function::add, w, {2}, false),
                       b.reduce(Function::add, b.map(Function::mul, {w, w}), {1}, false),
                       b.reduce(Function::add, random({700, 7}), {1}, false),
                       b.contract(random({1, 4, 3}), random({1, 9, 3}))});
}

TEST_P(Weights, LongChainsAndSharedValuesAreAsTheReference) {
  Value x = random({3000});
  for (int i = 0; i < 200; ++i) x = b.map(Function::div, {b.map(Function::add, {x, x}), random({})});
  expect_as_reference({x});
}

TEST_P(Weights, EveryOrderOfAxesMovesTheRightElements) {
  for (const Shape& shape : {Shape{2, 16, 4, 40}, Shape{3, 8, 6, 2}, Shape{32, 2, 2, 8}}) {
    const Value x = random(shape);
    const Tensor source = *b[x].data;
    const std::size_t width = bytes_of(GetParam());
    Axes order{0, 1, 2, 3};
    while (std::ranges::next_permutation(order).found) {
      const Value moved = b.transpose(x, order);
      WeightEvaluator evaluator{b.program()};
      const Tensor result = evaluator.evaluate(moved);
      for (std::int64_t place = 0; place < b[x].size.fixed(); ++place) {
        Shape position(4);
        for (std::int64_t axis = 3, rest = place; axis >= 0; rest /= shape[order[axis--]])
          position[order[axis]] = rest % shape[order[axis]];
        const std::int64_t from =
            ((position[0] * shape[1] + position[1]) * shape[2] + position[2]) * shape[3] + position[3];
        ASSERT_TRUE(std::ranges::equal(result.bytes().subspan(place * width, width),
                                       source.bytes().subspan(from * width, width)));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Types, Weights, ::testing::Values(float32, float16, bfloat16));

}  // namespace
}  // namespace reprise::ir
