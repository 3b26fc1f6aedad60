// Every option that map, row and transposing kernels offer, against the host's evaluator.
#include "compiler/target/mma.hpp"
#include "runtime/every_option.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

class Layouts : public EveryOption {};

/// 3x3 windows over [1, height, 14, 16], with a border of one.
std::vector<Value> depthwise(Programs& p, const Size& height) {
  const Value padded = p.pad(p.given(float16, {height, 14, 16}), {1, 1, 0}, {1, 1, 0}, p.scalar(float16, 0));
  const Value patches = p.view(padded, {height, 14, 16, 3, 3}, {256, 16, 1, 256, 16});
  const Value weights = p.constant(Programs{}.random(float16, {3, 3, 16}));
  return {p.reduce(Function::add, p.map(Function::mul, {patches, p.transpose(weights, {2, 0, 1})}), {3, 4}, false)};
}

TEST_F(Layouts, Maps) {
  shrink_device();
  const Case sum = [](Programs& p, const Size& rows) {
    return std::vector{p.map(Function::add, {p.given(float32, {rows, 12}), p.given(float32, {12})})};
  };
  check(sum, {37}, 0);
  EXPECT_TRUE(has(check(sum, {2801, 2900}, 0), "rows 2"));
}

TEST_F(Layouts, ShortRows) {
  shrink_device();
  const Case norm = [](Programs& p, const Size& rows) {
    return std::vector{p.softmax(p.given(float32, {rows, 12}), 1)};
  };
  EXPECT_TRUE(has(check(norm, {2101}, 1e-5), "rows 2"));
}

TEST_F(Layouts, RowsOfSeveralWavesThatShareALaunch) {
  const Case norms = [](Programs& p, const Size& length) {
    return std::vector{p.layer_norm(p.given(float32, {3, length}), 1),
                       p.reduce(Function::min, p.given(int64, {5, floor_div(length, 8)}), {1}, false)};
  };
  EXPECT_TRUE(has(check(norms, {1000}, 1e-5), "team 128"));
  check(norms, {777, 1203}, 1e-5);
}

TEST_F(Layouts, RowsThatOneBlockCannotHold) {
  const Case norm = [](Programs& p, const Size& length) {
    return std::vector{p.layer_norm(p.given(float32, {2, length}), 1)};
  };
  EXPECT_EQ(has(check(norm, {20'004}, 1e-4), "cluster"), target_.most_cluster > 1);
}

TEST_F(Layouts, Columns) {
  const Case norm = [](Programs& p, const Size& length) {
    return std::vector{p.softmax(p.given(float32, {2, length, 20}), 1)};
  };
  EXPECT_TRUE(has(check(norm, {700}, 1e-5), "span"));
  const Case sum = [](Programs& p, const Size& length) {
    return std::vector{p.reduce(Function::add, p.given(float16, {3, length, 40}), {1}, false)};
  };
  check(sum, {49}, 0);
  check(sum, {77, 130}, 0);
}

TEST_F(Layouts, RowsOfPackedWeights) {
  target_ = compiler::in_order(target_);  // with a float32 MFMA, a few rows would stay a GEMM
  const Case product = [](Programs& p, const Size& rows) {
    return std::vector{p.linear(p.given(float32, {1, rows, 300}), 37)};
  };
  EXPECT_TRUE(has(check(product, {2, 4}, 0), "span 4"));
}

TEST_F(Layouts, Windows) {
  shrink_device();
  EXPECT_TRUE(has(check(depthwise, {39, 45}, 0), "rows 7"));
}

TEST_F(Layouts, Transposes) {
  const Case sum = [](Programs& p, const Size& length) {
    const Value turned = p.transpose(p.given(float16, {2, length, 200}), {0, 2, 1});
    return std::vector{p.map(Function::sub, {turned, p.given(float16, {2, 200, length})})};
  };
  EXPECT_TRUE(has(check(sum, {168}, 0), "tile"));
  EXPECT_TRUE(has(check(sum, {129, 170}, 0), "tile"));
  const Case runs = [](Programs& p, const Size& length) {
    return std::vector{p.transpose(p.given(int16, {length, 100, 6}), {1, 0, 2})};
  };
  EXPECT_TRUE(has(check(runs, {113, 140}, 0), "tile"));
}

TEST_F(Layouts, LookUpsInManyTables) {
  const Case joined = [](Programs& p, const Size& batch) {
    const Value ids = p.given_between(int64, {batch, 6}, -5, 4);
    Programs tables;
    std::vector<Value> parts;
    for (std::int64_t i = 0; i < 5; ++i) {
      const Value column = p.reshape(p.slice(ids, 1, i + 1, 1), {batch});
      parts.push_back(p.gather(p.constant(tables.random(float32, {5 + i, 12})), column, 0));
    }
    return std::vector{p.map(Function::neg, {p.concat(parts, 1)})};
  };
  check(joined, {33}, 0);
  check(joined, {20, 33}, 0);
}

}  // namespace
}  // namespace reprise::testing
