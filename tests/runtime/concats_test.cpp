// Concats whose parts are written in place and read from there, against the host's evaluator.
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

class Concats : public ::testing::Test {
 protected:
  /// [1, channels, pixels] to the same with `width` channels. It is computed with channels last, as a convolution is.
  Value layer(Value x, std::int64_t width) {
    const Value y = p.map(Function::tanh, {p.linear(p.transpose(x, {0, 2, 1}), width, 0x1p-5F)});
    return p.transpose(y, {0, 2, 1});
  }
  Value first_layer(const Size& pixels, std::int64_t width) { return layer(p.given(float32, {1, 16, pixels}), width); }
  std::size_t check(std::vector<Value> outputs) {
    for (Value& output : outputs) output = p.transpose(output, {0, 2, 1});
    return expect_as_evaluated(p, outputs, 1e-5);
  }

  Programs p;
};

TEST_F(Concats, ADenseBlockIsOneKernelForEachLayer) {
  std::vector parts{first_layer(p.symbol(300, 350), 32)};
  for (int i = 0; i < 4; ++i) parts.push_back(layer(p.concat(parts, 1), 16));
  EXPECT_EQ(check({p.map(Function::add, {layer(p.concat(parts, 1), 32), parts[0]})}), 6);
}

TEST_F(Concats, SoIsOneThatPrependsToARunningConcat) {
  Value all = first_layer(401, 32);
  for (int i = 0; i < 3; ++i) all = p.concat({layer(all, 16), all}, 1);
  EXPECT_EQ(check({layer(all, 16)}), 5);
}

TEST_F(Concats, APartOfTwoConcatsIsCopiedIntoOne) {
  const Value skip = first_layer(401, 32);
  const Value first = layer(p.concat({skip, layer(skip, 16)}, 1), 16);
  EXPECT_EQ(check({layer(p.concat({first, skip}, 1), 16)}), 5);
}

TEST_F(Concats, TheHalvesOfASplitAreWrittenTogether) {
  const Value whole = first_layer(401, 32);
  const Value right = p.slice(whole, 1, 16, 16);
  EXPECT_EQ(check({layer(p.concat({p.slice(whole, 1, 0, 16), right, layer(right, 16)}, 1), 16)}), 3);
}

TEST_F(Concats, AMatmulLoadsFromEitherPartOfOneThatIsNotStored) {
  const Size rows = p.symbol(100, 131);
  const Value joined = p.concat({p.given(float16, {1, rows, 136}), p.given(float16, {1, rows, 200})}, 2);
  EXPECT_EQ(expect_as_evaluated(p, {p.linear(joined, 64)}, 0), 1);
}

TEST_F(Concats, PartsMayBeOutputsRepeatedOrUnaligned) {
  const Value a = first_layer(401, 32);
  const Value b = layer(a, 16);
  const Value odd = layer(b, 19);
  const Value joined = p.concat({a, b, b}, 1);
  check({layer(joined, 16), a, layer(p.concat({odd, layer(odd, 32)}, 1), 16), p.concat({joined, odd}, 1)});
}

}  // namespace
}  // namespace reprise::testing
