// Reductions that are split into pieces, against the host's evaluator.
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

class LongReductions : public ::testing::Test {
 protected:
  /// [batch, channels, pixels], computed and stored with channels last.
  Value image(ElementType type, const Size& batch, const Size& pixels, std::int64_t channels, int centre = 0) {
    const Value stored = p.given_between(type, {batch, pixels, channels}, 8 * centre - 16, 8 * centre + 16, 0.125F);
    return p.transpose(p.map(Function::neg, {stored}), {0, 2, 1});
  }
  /// As PyTorch exports it. The result has channels last again.
  Value group_norm(Value x, std::int64_t groups) {
    const Sizes shape = p.shape(x);
    const Value rows = p.reshape(p.cast(x, float32), {shape[0], groups, shape[1] / groups * shape[2]});
    return p.transpose(p.reshape(p.cast(p.layer_norm(rows, 2), p.type(x)), shape), {0, 2, 1});
  }

  Programs p;
};

TEST_F(LongReductions, AChannelsLastGroupNormReadsItsImageTwice) {
  const Value x = p.transpose(p.given(float16, {2, 900, 40}), {0, 2, 1});
  EXPECT_EQ(expect_as_evaluated(p, {group_norm(x, 4)}, 2e-3), 3);
}

TEST_F(LongReductions, ShortGroupsAreOneKernel) {
  const Value symbolic = group_norm(image(float32, 2, p.symbol(65, 128), 40, 3), 4);
  EXPECT_EQ(expect_as_evaluated(p, {symbolic}, 1e-5), 1);
  EXPECT_EQ(expect_as_evaluated(p, {group_norm(image(float16, 1, 99, 64), 4)}, 2e-3), 1);
}

TEST_F(LongReductions, TheLastPieceMayBeShort) {
  EXPECT_EQ(expect_as_evaluated(p, {group_norm(image(float32, 1, 4099, 8, 3), 8)}, 1e-5), 3);
}

TEST_F(LongReductions, SizesMayBeSymbols) {
  const Value x = image(float32, p.symbol(2, 3), p.symbol(17, 32) * p.symbol(17, 36), 24, 2);
  EXPECT_EQ(expect_as_evaluated(p, {group_norm(x, 3)}, 1e-5), 3);
}

// The mean's own rounding is 1e-3 of the deviation here. The mean of the squares would lose all of the variance.
TEST_F(LongReductions, AVarianceIsAccurateWhenTheMeanIsLarge) {
  const Value x = p.reshape(image(float32, 1, 5000, 8, 10'000), {2, 20'000});
  const Value centred = p.map(Function::sub, {x, p.mean(x, 1)});
  expect_as_evaluated(p, {p.mean(p.map(Function::mul, {centred, centred}), 1)}, 1e-5);
}

TEST_F(LongReductions, SquaresAboutAnythingButTheRowsMeanAreLeftAsWritten) {
  const Value x = p.reshape(image(float32, 1, 4200, 4, 5), {4, 4200});
  const Value sum = p.reduce(Function::add, x, {1}, true);
  std::vector<Value> outputs;
  for (const Value centre : {p.slice(p.mean(x, 1), 0, 3, 4, -1), p.map(Function::div, {sum, p.scalar(float32, 4000)}),
                             p.mean(p.map(Function::abs, {x}), 1)}) {
    const Value centred = p.map(Function::sub, {x, centre});
    outputs.push_back(p.mean(p.map(Function::mul, {centred, centred}), 1));
  }
  expect_as_evaluated(p, outputs, 1e-5);
}

TEST_F(LongReductions, RowsKeepTheirOrderWhateverTheLayout) {
  const Value stored = p.given(int32, {3, p.symbol(2050, 2100), 2, 2, 5});
  const Value x = p.transpose(stored, {4, 3, 2, 0, 1});
  const Value whole = p.given(float16, {70'001});
  expect_as_evaluated(p,
                      {p.reduce(Function::add, x, {1, 4}, false), p.reduce(Function::max, x, {2, 3, 4}, true),
                       p.reduce(Function::min, whole, {0}, false), p.layer_norm(p.cast(whole, float32), 0)},
                      1e-5);
}

}  // namespace
}  // namespace reprise::testing
