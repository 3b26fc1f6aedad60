#include "ir/evaluator.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "ir/builder.hpp"
#include "support/errors.hpp"

namespace reprise::ir {
namespace {

using enum ElementType;
using Floats = std::vector<float>;
using Ints = std::vector<std::int64_t>;
using testing::throws;

constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::lowest();

class Host : public ::testing::Test {
 protected:
  template <class T>
  Value given(const std::vector<T>& values, ElementType type = element_type_of<T>()) {
    const auto kept = std::make_shared<std::vector<T>>(values);
    return b_.cast(b_.constant({element_type_of<T>(), {std::ssize(values)}, std::as_bytes(std::span{*kept}), kept}),
                   type);
  }
  template <class T>
  std::vector<T> result(Value value) {
    value = b_.cast(value, element_type_of<T>());
    const Tensor tensor = Evaluator{b_.program()}.evaluate(value);
    return {tensor.values<T>().begin(), tensor.values<T>().end()};
  }
  Ints apply(Function function, const Ints& a, const Ints& b, ElementType type = int64) {
    return result<std::int64_t>(b_.map(function, {given(a, type), given(b, type)}));
  }

  Builder b_;
};

TEST_F(Host, IntegerArithmeticIsTotalAndExact) {
  EXPECT_EQ(apply(Function::div, {-7, 7, kLowest}, {2, 0, -1}), (Ints{-3, 0, kLowest}));
  EXPECT_EQ(apply(Function::rem, {-7, 7, kLowest}, {2, 0, -1}), (Ints{-1, 0, 0}));
  EXPECT_EQ(apply(Function::pow, {3, 2, -1}, {39, -1, -3}), (Ints{4052555153018976267, 0, -1}));
  EXPECT_EQ(apply(Function::add, {127}, {1}, int8), Ints{-128});
  EXPECT_EQ(apply(Function::shift_left, {129, 1, 1}, {1, 8, 200}, uint8), (Ints{2, 0, 0}));
}

TEST_F(Host, CastsTruncateAndSaturate) {
  EXPECT_EQ(result<std::int64_t>(given(Floats{-1.9f, 300, -300, NAN}, int8)), (Ints{-1, 127, -128, 0}));
  EXPECT_EQ(result<std::int64_t>(given(Floats{-0.0f, 0.25f, NAN}, boolean)), (Ints{0, 1, 1}));
  EXPECT_EQ(result<float>(given(Floats{2049, 2051, 1e5}, float16)), (Floats{2048, 2052, INFINITY}));
}

TEST_F(Host, NanWinsInMinAndMax) {
  for (const Function function : {Function::min, Function::max}) {
    for (const float each : result<float>(b_.map(function, {given(Floats{NAN, 1}), given(Floats{1, NAN})}))) {
      EXPECT_TRUE(std::isnan(each));
    }
    EXPECT_TRUE(std::isnan(result<float>(b_.reduce(function, given(Floats{1, NAN, 2}), {0}, false))[0]));
  }
}

TEST_F(Host, HalfSumsAccumulateWide) {
  const Value ones = b_.full(float16, {1, 1, 4096}, 1);
  EXPECT_EQ(result<float>(b_.reduce(Function::add, ones, {2}, false)), Floats{4096});
  EXPECT_EQ(result<float>(b_.contract(ones, ones)), Floats{4096});
}

TEST_F(Host, ContractsEachBatchOverTheLastAxis) {
  const Value rows = b_.reshape(b_.iota(10), {2, 1, 5});
  EXPECT_EQ(result<std::int64_t>(b_.contract(rows, b_.reshape(b_.iota(20), {2, 2, 5}))), (Ints{30, 80, 430, 605}));
}

TEST_F(Host, PadsCropsAndJoins) {
  const Value x = b_.reshape(b_.iota(4), {2, 2});
  EXPECT_EQ(result<std::int64_t>(b_.pad(x, {1, -1}, {0, 1}, b_.scalar(int64, 9))), (Ints{9, 9, 1, 9, 3, 9}));
  EXPECT_EQ(result<std::int64_t>(b_.concat({x, b_.slice(x, 1, 0, 1)}, 1)), (Ints{0, 1, 0, 2, 3, 2}));
  std::vector<Value> parts;
  for (std::int64_t i = 0; i < 1100; ++i) parts.push_back(b_.full(int64, {1}, static_cast<double>(i)));
  EXPECT_EQ(result<std::int64_t>(b_.concat(parts, 0)), result<std::int64_t>(b_.iota(1100)));
}

TEST_F(Host, GatherWrapsOnceAndNoMore) {
  const Value x = b_.reshape(b_.iota(6), {2, 3});
  EXPECT_EQ(result<std::int64_t>(b_.gather(x, given(Ints{-3, 2}), 1)), (Ints{0, 2, 3, 5}));
  for (const std::int64_t index : {3, -4}) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, "out of range",
                       [&] { result<float>(b_.gather(x, given(Ints{index}), 1)); }));
  }
}

TEST_F(Host, RefusesAnInputOfAnotherShape) {
  const Value x = b_.input(float32, {2});
  Evaluator evaluator{b_.program(), [](std::int64_t) { return Tensor{float32, {3}}; }};
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "must be float32 [2]", [&] { evaluator.evaluate(x); }));
}

TEST_F(Host, EvaluatesAChainTooDeepForTheStack) {
  Value x = b_.scalar(int64, 0);
  const Value one = b_.scalar(int64, 1);
  for (int i = 0; i < 100'000; ++i) x = b_.map(Function::add, {x, one});
  EXPECT_EQ(result<std::int64_t>(x), Ints{100'000});
}

}  // namespace
}  // namespace reprise::ir
