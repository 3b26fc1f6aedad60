// Scans, searches, sorts and the library ops on regions, on both sides of each change of method.
#include <algorithm>
#include <array>
#include <limits>

#include "ir/evaluator.hpp"
#include "ir/library/regions.hpp"
#include "ops/common/scan.hpp"
#include "ops/common/sort.hpp"
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;
using ops::Expr;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

class OrderingKernels : public ::testing::Test {
 protected:
  Expr given(const Tensor& data) { return {p, p.given(data)}; }
  Expr given(ElementType type, const Shape& shape, int low, int high, float step = 1) {
    return given(p.random(type, shape, low, high, step));
  }
  void add(Expr output) { outputs.push_back(output.value()); }
  /// Adds the last pass's records as they are, which spares a kernel.
  void add_sort(Expr keys, std::int64_t keep, bool descending = false) {
    Value records = ops::sort(keys, keep, descending).positions.value();
    while (p[records].op != ir::Op::library_op) records = p[records].operands[0];
    outputs.push_back(records);
  }
  std::size_t check(double tolerance = 0) { return expect_as_evaluated(p, outputs, tolerance); }

  Programs p;
  std::vector<Value> outputs;
};

TEST_F(OrderingKernels, ScanWithEachSizeOfTeam) {
  add(ops::scan(Function::add, given(float32, {3, 512, 1}, -4, 4)));
  add(ops::scan(Function::add, given(int64, {2, 513, 2}, -4, 4)));
  add(ops::scan(Function::add, given(float64, {1, 8192, 1}, -4, 4)));
  add(ops::scan(Function::mul, given(int8, {2, 63, 9}, 1, 3) * 2 + 1));
  add(ops::scan(Function::max, given(uint16, {4099, 15, 1}, 0, 999)));
  EXPECT_EQ(check(), 5U);
}

TEST_F(OrderingKernels, ScanInBlocksAndSegments) {
  add(ops::scan(Function::add, given(int32, {2, 8193, 1}, -4, 4)));
  // Segments of all lengths from 1 to beyond a wave's share, and then one that spans several blocks.
  const Expr steps{p, p.iota(9001)};
  const Expr segments = min(sqrt(steps.cast(float32) * 2), 80).cast(int32).unsqueeze(0);
  add(ops::scan(Function::add, given(float32, {1, 9001, 2}, -4, 4), segments));
  check();
}

TEST_F(OrderingKernels, SearchFindsTheFirstOfEqualElements) {
  for (const std::int64_t length : {1, 1000}) {
    const Expr ascending = ops::scan(Function::add, given(int32, {3, length, 1}, 0, 2)).merge(1, 3);
    add(ops::count_below(ascending, given(int32, {3, 300}, -1, static_cast<int>(length) + 99)));
  }
  check();
}

TEST_F(OrderingKernels, SortSelectsAFew) {
  add_sort(given(float32, {5, 3, 1}, -4, 4), 3);
  add_sort(given(int64, {7, 60, 1}, -9, 9), 8, true);
  add_sort(given(uint8, {2, 4096, 1}, 0, 255), 1, true);
  EXPECT_EQ(check(), 3U);
}

TEST_F(OrderingKernels, SortUsesANetworkUpToATile) {
  add_sort(given(float16, {11, 9, 1}, -4, 4), 9);
  add_sort(given(float64, {3, 100, 1}, -40, 40), 50, true);
  add_sort(given(int16, {2, 1024, 1}, -400, 400), 1024);
  EXPECT_EQ(check(), 3U);
}

TEST_F(OrderingKernels, SortTakesSeveralPassesOverLongRows) {
  add_sort(given(int32, {2, 4097, 1}, -900, 900), 2);
  add_sort(given(float32, {1, 2050, 1}, -900, 900), 256, true);
  add_sort(given(uint64, {2, 1025, 1}, 0, 99), 257);
  add_sort(given(float32, {1, 16'385, 1}, -900, 900), 16'385);
  add_sort(given(int8, {2, 37, 3}, 0, 2), 37);
  EXPECT_EQ(check(), 12U);
}

TEST_F(OrderingKernels, SortOrdersSpecialNumbers) {
  static constexpr std::array kKeys{kNan, 0.0F, -kInfinity, -0.0F, -kNan, 1e-45F, kInfinity, -1e-45F, 0.0F, kNan};
  static constexpr std::array<std::int64_t, 10> kOrder{2, 7, 1, 3, 8, 5, 6, 0, 4, 9};
  const Expr keys = given(view(kKeys, {1, 10, 1}));
  for (const ElementType type : {float32, float64}) {
    const Expr order = ops::sort(keys.cast(type), 10).positions;
    add(order);
    const Tensor expected =
        ir::Evaluator{p.program(), [&](std::int64_t) { return p.inputs[0]; }}.evaluate(order.value());
    EXPECT_TRUE(std::ranges::equal(expected.values<std::int64_t>(), kOrder));
  }
  check();
}

TEST_F(OrderingKernels, SuppressAcrossChunksAndUpToALimit) {
  constexpr std::int64_t kBoxes = 700;
  const Expr low = given(float32, {3, kBoxes, 2}, 0, 150);
  const Expr boxes = ops::concat({low, low + given(float32, {3, kBoxes, 2}, 0, 20)}, 2);
  static constexpr std::array<std::int64_t, 3> kTakingPart{kBoxes, 0, 64};
  const Expr takes_part = boxes.at(2, 0).positions(1) < given(view(kTakingPart, {3, 1}));
  for (const int most : {70, 1000}) {
    outputs.push_back(p.library_op(ir::kSuppress, int32, {3, kBoxes},
                                   {boxes.value(), takes_part.value(), given(float32, {}, 1, 1, 0.25F).value(),
                                    given(int64, {}, most, most).value()}));
  }
  check();
}

TEST_F(OrderingKernels, RoiAlignTakesRegionsOfAnySize) {
  static constexpr std::array<std::array<float, 4>, 7> kRegions{{{0.5F, 1, 6, 9},
                                                                 {-3, 4, 20, 1.5F},
                                                                 {2, 2, 0, -3},
                                                                 {-256, -128, 1024, 768},
                                                                 {0, 0, 1e30F, 3},
                                                                 {0, 1, kInfinity, 3},
                                                                 {kNan, 1, 2, kNan}}};
  const Value regions = p.given(Tensor{float32, {7, 4}, std::as_bytes(std::span{kRegions})});
  const std::vector operands{p.given(float32, {2, 3, 7, 9}), regions, p.given(p.random(int64, {7}, 0, 1))};
  for (const ir::Sizes& parameters : {ir::Sizes{0, 0}, ir::Sizes{0, 1}, ir::Sizes{2, 0}}) {
    outputs.push_back(p.library_op(ir::kRoiAlign, float32, {7, 3, 2, 3}, operands, parameters));
  }
  check(1e-5);
}

}  // namespace
}  // namespace reprise::testing
