#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "ir/symbols.hpp"

namespace reprise::ir {
namespace {

const std::vector<std::string> kNames{"b", "n", "m"};
const Size kB = Size::symbol(0, {1, 8});
const Size kN = Size::symbol(1, {33, 64});
const Size kM = Size::symbol(2, {5, 40});

std::string text(const Size& size) { return to_string(size, kNames); }

TEST(Sizes, HaveOneNormalForm) {
  EXPECT_EQ((kN + 2) * (kB - 1), kB * kN + kB * 2 - kN - 2);
  EXPECT_EQ(text(floor_div(floor_div(kN + 1, 2) + 1, 2)), "floor((n + 3)/4)");
  EXPECT_EQ(text(floor_div(kN * 6 + 3, 2)), "3*n + 1");
  EXPECT_EQ(floor_div(kB * (kN + 2) * 12, (kN + 2) * 3), kB * 4);
  EXPECT_EQ(min(kN, kM), min(kM, kN));
  EXPECT_EQ((kB * (kN + 2) * 4).common_divisor((kN + 2) * 6), (kN + 2) * 2);
  EXPECT_FALSE((kN + 1).divided_by(2));
}

TEST(Sizes, SimplifyByTheirRanges) {
  EXPECT_EQ(ceil_div(kN, 64), 1);
  EXPECT_EQ(min(kN, 512), kN);
  EXPECT_EQ(floor_div(kN, kN + 2), 0);
  EXPECT_TRUE(is_at_most(kN, kB * kN));
  EXPECT_TRUE(is_at_most(floor_div(kN, 2) * 2, kN));
  EXPECT_TRUE(is_below(kN, floor_div(kN, 2) * 2 + 2));
  EXPECT_TRUE(is_at_most(min(kN, kM), kM));
  EXPECT_FALSE(is_below(kM, kN));
  EXPECT_FALSE(is_below(kN, kM));
}

/// A random formula, made both of numbers and of sizes.
template <class T>
T formula(std::mt19937& random, const std::vector<T>& leaves, int depth) {
  if (depth == 0) return random() % 3 == 0 ? T{static_cast<int>(random() % 9) - 2} : leaves[random() % leaves.size()];
  const T a = formula(random, leaves, depth - 1);
  const T b = formula(random, leaves, static_cast<int>(random() % depth));
  switch (random() % 7) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return min(a, b);
    case 4: return max(a, b);
    case 5: return floor_div(a, max(b, T{1}));
    default: return floor_div(a, T{1 + random() % 8});
  }
}

TEST(Sizes, AgreeWithNumbersAndKeepToTheirBounds) {
  std::mt19937 points{1};
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random{seed};
    const Size size = formula<Size>(random, {kB, kN, kM}, 3);
    const Range bounds{size.least(), size.most()};
    for (int i = 0; i < 24; ++i) {
      // The first eight are the corners.
      const auto pick = [&](int bit, int least, int most) -> std::int64_t {
        return i < 8 ? ((i >> bit) % 2 == 0 ? least : most) : least + static_cast<int>(points() % (most - least + 1));
      };
      const Shape values{pick(0, 1, 8), pick(1, 33, 64), pick(2, 5, 40)};
      random.seed(seed);
      const std::int64_t expected = formula(random, sizes_of(values), 3).fixed();
      ASSERT_EQ(size.at(values), expected) << text(size) << " at " << to_string(values);
      ASSERT_TRUE(bounds.contains(expected)) << text(size) << " at " << to_string(values);
    }
  }
}

TEST(Buckets, CoverEveryNumberOnce) {
  EXPECT_EQ(bucket_of(1), (Range{1, 1}));
  EXPECT_EQ(bucket_of(3), (Range{2, 4}));
  EXPECT_EQ(bucket_of(128), (Range{65, 128}));
  EXPECT_EQ(bucket_of(-5), (Range{-8, -5}));
  for (std::int64_t first = 0; first < kMaxElements; first = bucket_of(first).most + 1) {
    ASSERT_EQ(bucket_of(first).least, first);
    ASSERT_EQ(bucket_of(bucket_of(first).most), bucket_of(first));
  }
}

class Guarding : public ::testing::Test {
 protected:
  Dim open(const std::string& name, std::int64_t value) { return symbols_.add(name, value, {2, kMaxElements}); }
  std::string guards() { return to_string(symbols_.take_guards(), symbols_.names()); }

  Symbols symbols_;
};

TEST_F(Guarding, AComparisonNarrowsTheRangeAndAPinEndsIt) {
  const Dim n = open("n", 100);
  const Dim m = open("m", 7);
  EXPECT_TRUE(n / 2 < 60);
  EXPECT_EQ(n.most(), 119);
  EXPECT_EQ((m + 1).pin(), 8);
  EXPECT_TRUE((m * 3).is_fixed());
  EXPECT_EQ(guards(), "n in 65..119, m = 7");
}

TEST_F(Guarding, AnEqualityGivesBothSidesOneFormula) {
  const Dim total = open("total", 30);
  const Dim past = open("past", 20);
  const Dim added = open("added", 10);
  EXPECT_FALSE(is_same(total, past + added));
  EXPECT_TRUE(past + added == total);
  EXPECT_EQ(to_string(total.size(), symbols_.names()), "added + past");
}

TEST_F(Guarding, ASkipConnectionMakesAnExtentAMultiple) {
  const Dim height = open("height", 96);
  EXPECT_TRUE(height / 4 * 2 == height / 2);
  EXPECT_TRUE(height / 2 * 2 == height);
  EXPECT_TRUE(is_same(height / 4 * 4, height));
  EXPECT_EQ(height.most(), 128);
  const Guards all = symbols_.take_guards();
  for (std::int64_t other = 60; other < 140; ++other)
    EXPECT_EQ(all.hold(Shape{other}), other > 64 && other <= 128 && other % 4 == 0) << other;
}

TEST_F(Guarding, ALoopsCounterAnswersOnlyWhatHoldsInEveryIteration) {
  const Dim step = symbols_.add_counter("step", 10);
  const Dim n = open("n", 50);
  EXPECT_TRUE(step * 4 + 4 <= n);
  EXPECT_EQ(symbols_.take_guards().ranges[1].least, 40);
  EXPECT_THROW(std::ignore = step < 5, Symbols::Unsteady);
  EXPECT_THROW(step.pin(), Symbols::Unsteady);
}

/// Asks random questions as lowering would, and returns the answers and the final formulas.
std::string course(unsigned seed, Symbols& symbols, const Shape& values, Sizes& results) {
  std::mt19937 random{seed};
  Dims leaves;
  for (const std::int64_t value : values) leaves.push_back(symbols.add("s", value, {0, 40}));
  std::string answers;
  for (int i = 0; i < 5; ++i) {
    const Dim a = formula(random, leaves, 1);
    const Dim b = formula(random, leaves, static_cast<int>(random() % 2));
    answers += (random() % 3 == 0 ? a < b : a == b) ? "y" : "n";
  }
  for (int i = 0; i < 3; ++i) results.push_back(symbols.bucket(formula(random, leaves, 2).size()));
  for (const Size& result : results) answers += " " + to_string(result);
  return answers;
}

TEST(Guards, HoldExactlyWhereLoweringTakesTheSameCourse) {
  std::size_t served = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random{seed};
    const Shape first{static_cast<int>(random() % 9), static_cast<int>(random() % 9)};
    Symbols symbols;
    Sizes formulas;
    const std::string expected = course(seed, symbols, first, formulas);
    const Guards guards = symbols.take_guards();
    ASSERT_TRUE(guards.hold(first)) << seed;
    for (std::int64_t point = 0; point < 100; ++point) {
      const Shape values{point / 10, point % 10};
      if (!guards.hold(values)) continue;
      ++served;
      Symbols again;
      Sizes ignored;
      ASSERT_EQ(course(seed, again, values, ignored), expected) << seed << " at " << to_string(values);
      // With one value each, the symbols are plain numbers.
      std::mt19937 replay{seed};
      const Dims numbers = dims_of(values);
      for (int i = 0; i < 5; ++i) {
        const Dim a = formula(replay, numbers, 1);
        const Dim b = formula(replay, numbers, static_cast<int>(replay() % 2));
        ASSERT_EQ(replay() % 3 == 0 ? a < b : a == b, expected[i] == 'y') << seed << " at " << to_string(values);
      }
      for (const Size& size : formulas) ASSERT_EQ(size.at(values), formula(replay, numbers, 2).pin()) << seed;
    }
  }
  EXPECT_GT(served, 400);
}

}  // namespace
}  // namespace reprise::ir
