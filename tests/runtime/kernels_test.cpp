// Each kernel template at its edges, against the host's evaluator.
#include <array>
#include <limits>

#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

class Kernels : public ::testing::Test {
 protected:
  void add(Value output) { outputs.push_back(output); }
  std::size_t check(double tolerance) { return expect_as_evaluated(p, outputs, tolerance); }
  /// All of one type and shape, as one kernel: compiling is what takes the time.
  void add_joined(const std::vector<Value>& parts) { add(p.concat(parts, 0)); }

  Programs p;
  std::vector<Value> outputs;
};

TEST_F(Kernels, ContractionsAreExactOnSmallIntegers) {
  for (const ElementType type : {float32, float16, bfloat16}) {
    for (const auto [batch, m, n, k] : {std::array{1, 1, 40, 96}, {2, 17, 33, 7}, {1, 70, 72, 200}}) {
      const Value a = p.given(p.random(type, {batch, m, k}, -1, 1));
      add(p.contract(a, p.constant(p.random(type, {batch, n, k}, -1, 1))));
      if (batch > 1) add(p.contract(a, p.transpose(p.given(type, {batch, k, n}), {0, 2, 1})));
    }
  }
  add(p.contract(p.given(int32, {2, 9, 11}), p.given(int32, {2, 7, 11})));
  add(p.contract(p.fixed(float64, {1, 9, 11}), p.given(float64, {1, 7, 11})));
  check(0);
}

TEST_F(Kernels, ALargeContractionUsesSeveralTilesInEachWave) {
  add(p.linear(p.given(p.random(float16, {1, 520, 40}, -1, 1)), 1000));
  check(0);
}

TEST_F(Kernels, PaddingOfKDoesNotSpreadInfinities) {
  Tensor a = p.random(float16, {1, 20, 12});
  a.mutable_values<Float16>()[12] = Float16{std::numeric_limits<float>::infinity()};
  add(p.contract(p.given(a), p.constant(p.random(float16, {1, 20, 12}, 1, 3))));
  check(0);
}

TEST_F(Kernels, Float32Attention) {
  for (const auto [m, n, d, e] : {std::array{1, 5, 8, 8}, {19, 150, 20, 36}, {16, 64, 256, 256}}) {
    add(p.attention(p.given(float32, {2, m, d}, 0.25), p.given(float32, {2, n, d}, 0.25), p.given(float32, {2, n, e}),
                    p.given(float32, {m, n})));
  }
  EXPECT_LE(check(1e-5), outputs.size());
}

TEST_F(Kernels, Float16Attention) {
  for (const auto [m, n, d, e] : {std::array{3, 33, 8, 8}, {40, 264, 32, 32}, {17, 128, 80, 128}}) {
    add(p.attention(p.given(float16, {2, m, d}, 0.25), p.given(float16, {2, n, d}, 0.25),
                    p.given(float16, {2, n, e}, 0.25), p.given(float16, {n})));
  }
  EXPECT_LE(check(2e-3), outputs.size());
}

TEST_F(Kernels, AttentionSurvivesKeysThatAreAllMaskedAtFirst) {
  Tensor mask{float32, {3, 200}};
  // The second row has only late keys, and the third has none.
  std::fill_n(mask.mutable_values<float>().begin() + 200, 400, -std::numeric_limits<float>::infinity());
  mask.mutable_values<float>()[390] = 0;
  const Value scores = p.contract(p.given(float32, {1, 3, 8}, 0.25), p.given(float32, {1, 200, 8}));
  const Value weights = p.softmax(p.map(Function::add, {scores, p.given(mask)}), 2);
  const Value values = p.given(float32, {1, 8, 200});
  const Value zeroed = p.map(Function::select, {p.map(Function::is_nan, {weights}), p.scalar(float32, 0), weights});
  for (const Value kept : {weights, zeroed}) EXPECT_EQ(expect_as_evaluated(p, {p.contract(kept, values)}, 1e-5), 1);
}

TEST_F(Kernels, SoftmaxAndNormsOverEachAxis) {
  for (const Shape& shape : {Shape{3, 5, 7}, {12, 70, 8}}) {
    const Value x = p.given(float32, shape);
    for (const std::int64_t axis : {0, 1, 2}) add(axis == 1 ? p.layer_norm(x, axis) : p.softmax(x, axis));
  }
  for (const std::int64_t length : {384, 1031, 5000}) add(p.layer_norm(p.given(float32, {3, length}), 1));
  EXPECT_LE(check(1e-5), outputs.size());
}

TEST_F(Kernels, ReductionsOfEachKindOfType) {
  for (const ElementType type : {int8, uint16, int64, float64, float16}) {
    const Value x = p.given(type, {6, 130});
    add(p.map(Function::sub, {p.reduce(Function::max, x, {1}, false), p.reduce(Function::add, x, {1}, false)}));
    add(p.reduce(Function::min, x, {0}, false));
  }
  add(p.reduce(Function::mul, p.given(p.random(int32, {5, 9}, 1, 3)), {1}, false));
  add(p.reduce(Function::max, p.given(p.random(boolean, {40, 2}, 0, 1)), {1}, false));
  add(p.reduce(Function::add, p.given(float32, {2, 70001}), {1}, false));
  check(0);
}

TEST_F(Kernels, FloatFunctionsAtTheirSpecialValues) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::vector<float> special{
      0, -0.5, 0.75, 1, -1, 1.5, 2.5, -20, 1e-6F, 9, kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN()};
  for (const ElementType type : {float32, float64}) {
    const Value x = p.cast(p.given(view(special, {std::ssize(special)})), type);
    std::vector<Value> unary;
    for (auto function = static_cast<int>(Function::neg); function < static_cast<int>(Function::is_nan); ++function) {
      if (static_cast<Function>(function) != Function::bit_not)
        unary.push_back(p.map(static_cast<Function>(function), {x}));
    }
    add_joined(unary);
    std::vector<Value> binary;
    for (auto function = static_cast<int>(Function::add); function <= static_cast<int>(Function::max); ++function) {
      binary.push_back(p.map(static_cast<Function>(function), {x, p.reshape(x, {std::ssize(special), 1})}));
    }
    add_joined(binary);
    std::vector<Value> casts;
    for (const ElementType to : {boolean, int8, uint8, int32, uint32, int64, float16, bfloat16})
      casts.push_back(p.cast(p.cast(x, to), float64));
    add_joined(casts);
  }
  check(1e-6);
}

TEST_F(Kernels, IntegerFunctionsAtTheirLimits) {
  const std::vector<std::int64_t> special{
      0, 1, -1, 2, -3, 7, 64, -128, std::numeric_limits<std::int32_t>::min(), std::numeric_limits<std::int64_t>::min()};
  for (const ElementType type : {int8, uint16, int32, int64, uint64}) {
    const Value x = p.cast(p.given(view(special, {std::ssize(special)})), type);
    const Function last = type == uint16 || type == uint64 ? Function::shift_right : Function::bit_xor;
    std::vector<Value> results;
    for (auto function = static_cast<int>(Function::add); function <= static_cast<int>(last); ++function) {
      if (ir::takes_only_floats(static_cast<Function>(function))) continue;
      results.push_back(p.map(static_cast<Function>(function), {x, p.reshape(x, {std::ssize(special), 1})}));
    }
    add_joined(results);
  }
  check(0);
}

TEST_F(Kernels, OutputsThatAreInputsConstantsRepeatsOrEmpty) {
  const Value x = p.given(float32, {1, 20, 16});
  const Value product = p.linear(x, 24);
  outputs = {x,
             p.fixed(int64, {3}),
             product,
             product,
             p.transpose(p.linear(product, 8), {2, 0, 1}),
             p.slice(x, 1, 0, 0),
             p.iota(9)};
  check(0);
}

TEST_F(Kernels, AnEncoderOfSymbolicLength) {
  const Size tokens = p.symbol(17, 32);
  const Value mask = p.given(float32, {tokens});
  add(p.encoder(p.given(float32, {1, tokens, 32}), 2, mask));
  check(2e-5);
}

TEST_F(Kernels, SizesAreValuesOfAnyWidth) {
  const Size length = p.symbol(5, 8);
  for (const Size& size : {length, 3 - length, length * -(std::int64_t{1} << 40) + 1})
    add(p.map(Function::add, {p.iota(length), p.size(size)}));
  add(p.size(length * length));
  check(0);
}

TEST_F(Kernels, AReductionOfSymbolicLengthIsSplit) {
  add(p.reduce(Function::add, p.given(float32, {2, p.symbol(65'537, 131'072)}), {1}, false));
  EXPECT_EQ(check(0), 2);
}

TEST_F(Kernels, EqualExtentsMayHaveDifferentFormulas) {
  const Size length = p.symbol(9, 16);
  const Size same = floor_div(length, 2) + ceil_div(length, 2);
  const Value sum = p.map(Function::add, {p.given(float32, {1, length, 8}), p.given(float32, {1, same, 8})});
  add(p.map(Function::sub, {p.given(float32, {1, same, 8}), p.reduce(Function::max, sum, {2}, true)}));
  add(p.concat({sum, p.given(float32, {1, same, 4})}, 2));
  add(p.contract(p.transpose(sum, {0, 2, 1}), p.given(float32, {1, 20, same})));
  check(0);
}

TEST_F(Kernels, SiblingsThatAreNotMergedReadSlicesOfOneWeight) {
  for (const ElementType type : {float32, float16, int32}) {
    for (const std::int64_t rows : {1, 3, 19}) {
      const Value x = p.given(p.random(type, {1, rows, 44}, -1, 1));
      for (int i = 0; i < 2; ++i) add(p.contract(x, p.fixed(type, {1, 21, 44})));
    }
  }
  check(0);
}

}  // namespace
}  // namespace reprise::testing
