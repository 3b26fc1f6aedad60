#include "ir/builder.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "core/shape.hpp"
#include "ir/evaluator.hpp"
#include "ir/print.hpp"
#include "ir/verify.hpp"
#include "support/errors.hpp"

namespace reprise::ir {
namespace {

using enum ElementType;
using testing::throws;

TEST(Builder, SharesEqualNodesAndKeepsTheirOrigins) {
  Builder builder;
  const Value x = builder.input(float32, {3});
  builder.set_origins({4});
  const Value first = builder.map(Function::add, {x, builder.scalar(float32, 1)});
  builder.set_origins({7});
  EXPECT_EQ(builder.map(Function::add, {x, builder.scalar(float32, 1)}), first);
  EXPECT_NE(builder.map(Function::add, {x, builder.scalar(float32, 2)}), first);
  EXPECT_NE(builder.input(float32, {3}), x);
  EXPECT_EQ(builder[first].origins, (std::vector{4, 7}));
}

TEST(Builder, ViewsThatUndoEachOtherVanish) {
  Builder builder;
  const Value x = builder.input(float32, {2, 3, 4});
  EXPECT_EQ(builder.transpose(builder.transpose(x, {2, 0, 1}), {1, 2, 0}), x);
  EXPECT_EQ(builder.reshape(builder.reshape(x, {6, 4}), {2, 3, 4}), x);
  EXPECT_EQ(builder.slice(builder.slice(x, 1, 2, 3, -1), 1, 2, 3, -1), x);
}

TEST(Builder, ComputesARepeatedValueOnce) {
  Builder builder;
  const Value row = builder.broadcast(builder.input(float32, {1, 4}), {100, 4});
  const Value result = builder.map(Function::exp, {row});
  ASSERT_EQ(builder[result].op, Op::view);
  EXPECT_EQ(builder[builder[result].operands[0]].size, 4);
}

TEST(Builder, EmptyOperandsLeaveNoOperation) {
  Builder builder;
  const Value x = builder.input(float32, {2, 0});
  EXPECT_EQ(builder[builder.map(Function::exp, {x})].op, Op::constant);
  const Value largest = builder.reduce(Function::max, x, {1}, false);
  ASSERT_TRUE(builder[largest].is_constant);
  EXPECT_EQ(Evaluator{builder.program()}.evaluate(largest).values<float>()[1], -std::numeric_limits<float>::infinity());
}

TEST(Builder, RefusesOperandsThatDoNotFit) {
  Builder builder;
  const Value x = builder.input(float32, {2, 3});
  const Value whole = builder.input(int32, {2, 3});
  constexpr ErrorCode kCode = ErrorCode::invalid_model;
  EXPECT_TRUE(throws(kCode, "do not broadcast", [&] { builder.map(Function::add, {x, builder.reshape(x, {3, 2})}); }));
  EXPECT_TRUE(throws(kCode, "where it needs", [&] { builder.map(Function::add, {x, whole}); }));
  EXPECT_TRUE(throws(kCode, "does not take int32", [&] { builder.map(Function::exp, {whole}); }));
  EXPECT_TRUE(throws(kCode, "reaches outside", [&] { builder.view(x, {3}, {3}); }));
  EXPECT_TRUE(throws(kCode, "not a permutation", [&] { builder.transpose(x, {0, 0}); }));
  EXPECT_TRUE(throws(kCode, "do not fit axis", [&] { builder.slice(x, 1, 1, 3); }));
  EXPECT_TRUE(throws(kCode, "cannot join", [&] { builder.concat({x, whole}, 0); }));
  EXPECT_TRUE(throws(kCode, "must be integers", [&] { builder.gather(x, x, 0); }));
}

/// The definition of a view.
std::vector<std::int64_t> seen_through(const std::vector<std::int64_t>& source, const Shape& shape,
                                       const Shape& strides, std::int64_t offset) {
  std::vector<std::int64_t> result(element_count(shape));
  const Shape dense = dense_strides(shape);
  for (std::int64_t i = 0; i < std::ssize(result); ++i) {
    std::int64_t at = offset;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) at += i / dense[axis] % shape[axis] * strides[axis];
    result[i] = source.at(at);
  }
  return result;
}

TEST(Builder, ComposedViewsReadWhatTheChainWouldRead) {
  std::mt19937 random{1};
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  for (int trial = 0; trial < 600; ++trial) {
    Builder builder;
    const ElementType type = std::array{int16, int32, int64}[trial % 3];
    const Shape first{1 + below(6), 1 + below(trial % 10 == 0 ? 90 : 6), 1 + below(trial % 10 == 0 ? 50 : 6)};
    std::vector<std::int64_t> expected(element_count(first));
    std::iota(expected.begin(), expected.end(), 0);
    Value x = builder.reshape(builder.cast(builder.iota(std::ssize(expected)), type), sizes_of(first));
    for (int step = 0; step < 5; ++step) {
      Shape shape = fixed(builder.shape(x));
      if (below(3) == 0) std::ranges::shuffle(shape, random);
      Shape strides = dense_strides(shape);
      const std::int64_t axis = below(3);
      const std::int64_t other = below(3);
      const std::int64_t start = below(2) * below(shape[axis]);
      const std::int64_t offset = start * strides[axis];
      const std::int64_t pace = below(5) - 2;
      if (pace != 0) shape[axis] = (pace > 0 ? shape[axis] - 1 - start : start) / std::abs(pace) + 1;
      strides[axis] *= pace;
      std::swap(shape[axis], shape[other]);
      std::swap(strides[axis], strides[other]);
      expected = seen_through(expected, shape, strides, offset);
      x = builder.view(x, sizes_of(shape), sizes_of(strides), offset);
      const Value wide = builder.cast(x, int64);
      ASSERT_TRUE(std::ranges::equal(Evaluator{builder.program()}.evaluate(wide).values<std::int64_t>(), expected))
          << to_string(builder.program());
    }
    verify(builder.program());
  }
}

Program small_program() {
  Builder builder;
  const Value x = builder.input(float32, {2, 3});
  const Value sum =
      builder.reduce(Function::add, builder.map(Function::exp, {builder.transpose(x, {1, 0})}), {1}, false);
  return std::move(builder).finish({sum});
}

TEST(Program, PrintsALineForEachNode) {
  EXPECT_EQ(to_string(small_program()),
            "%0 = input 0 : float32 [2, 3]\n"
            "%1 = view %0 strides 1 3 offset 0 : float32 [3, 2]\n"
            "%2 = exp %1 : float32 [3, 2]\n"
            "%3 = reduce %2 by add : float32 [3]\n"
            "outputs %3\n");
}

TEST(Program, TheVerifierFindsDamage) {
  const auto found = [](std::string_view words, void (*damage)(Program&)) {
    Program program = small_program();
    damage(program);
    return throws(ErrorCode::internal, words, [&] { verify(program); });
  };
  EXPECT_NO_THROW(verify(small_program()));
  EXPECT_TRUE(found("reaches outside", [](Program& program) { program.nodes[1].offset = 1; }));
  EXPECT_TRUE(found("does not come before", [](Program& program) { program.nodes[2].operands[0].id = 3; }));
  EXPECT_TRUE(found("does not fit its operands", [](Program& program) { program.nodes[2].operands[0].id = 0; }));
  EXPECT_TRUE(found("not a reduction", [](Program& program) { program.nodes[3].function = Function::sub; }));
  EXPECT_TRUE(found("does not have", [](Program& program) { program.outputs[0].id = 4; }));
}

}  // namespace
}  // namespace reprise::ir
