// Kernels that store a neighbouring map beside their own result, against the host's evaluator.
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

class SideResults : public ::testing::Test {
 protected:
  Value add(Value a, Value b) { return p.map(Function::add, {a, b}); }

  Programs p;
};

TEST_F(SideResults, AMatmulStoresItsActivationToo) {
  const Value x = p.linear(p.given(float32, {1, p.symbol(33, 50), 300}), 300, 0x1p-5F);
  const Value active = p.map(Function::tanh, {x});
  const Value inner = add(p.linear(active, 300, 0x1p-5F), x);
  EXPECT_EQ(expect_as_evaluated(p, {add(p.linear(inner, 300, 0x1p-5F), active)}, 1e-4), 3);
}

TEST_F(SideResults, ANormStoresTheEmbeddingThatItReads) {
  const Value ids = p.given_between(int64, {1, p.symbol(5, 9)}, 0, 19);
  const Value x = add(p.gather(p.fixed(float32, {20, 300}), ids, 0), p.fixed(float32, {300}));
  EXPECT_EQ(expect_as_evaluated(p, {add(p.linear(p.layer_norm(x, 2), 300, 0x1p-5F), x)}, 1e-4), 2);
}

// The sums are exact in float32, and have more bits than float16.
TEST_F(SideResults, AreComputedFromTheBitsThatOthersLoad) {
  const Value x =
      p.contract(p.given_between(float16, {1, 40, 300}, -1000, 1000, 0x1p-3F), p.fixed(float16, {1, 300, 300}));
  const Value thrice = p.map(Function::mul, {p.cast(x, float32), p.scalar(float32, 3)});
  const Value first_row = p.map(Function::mul, {p.slice(x, 1, 0, 1), p.scalar(float16, 2)});
  EXPECT_EQ(expect_as_evaluated(p, {first_row, add(p.linear(thrice, 300, 0), thrice)}, 0), 3);
}

}  // namespace
}  // namespace reprise::testing
