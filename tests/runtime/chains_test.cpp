// Narrow products that share a kernel, in every way of cutting and tiling them. Sums of small integers are exact.
#include "runtime/every_option.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

class Chains : public EveryOption {
 protected:
  void check_chains(const Case& build, const std::vector<std::int64_t>& sizes) {
    const std::string names = check(build, sizes, 0);
    EXPECT_TRUE(has(names, "chain of")) << names;
  }
};

Value clipped(Programs& p, Value x) {
  return p.map(Function::max, {p.map(Function::min, {x, p.scalar(p.type(x), 2)}), p.scalar(p.type(x), -2)});
}

/// Three taps along [batch, length, channels], after `border` zeros at each end.
Value convolve(Programs& p, Value x, std::int64_t width, std::int64_t dilation, std::int64_t border = 0) {
  if (border > 0) x = p.pad(x, {0, border, 0}, {0, border, 0}, p.scalar(p.type(x), 0));
  const Sizes in = p.shape(x);
  const Size length = in[1] - 2 * dilation;
  const Value taps = p.view(x, {in[0], length, 3, in[2]}, {in[1] * in[2], in[2], dilation * in[2], 1});
  return clipped(p, p.linear(p.reshape(taps, {in[0], length, 3 * in[2]}), width));
}

/// Gated layers, each added to the end of its input.
Case dilated_stack(ElementType type, std::int64_t batch, std::int64_t channels) {
  return [=](Programs& p, const Size& length) {
    Value x = p.given(type, {batch, length, channels});
    for (const std::int64_t dilation : {2, 4, 8}) {
      const Value both = convolve(p, x, 2 * channels, dilation);
      const Sizes out{batch, p.shape(both)[1], channels};
      const Sizes strides{out[1] * 2 * channels, 2 * channels, 1};
      const Value gated = p.map(Function::mul, {p.view(both, out, strides), p.view(both, out, strides, channels)});
      const Value rest = p.view(x, out, {p.shape(x)[1] * channels, channels, 1}, 2 * dilation * channels);
      x = clipped(p, p.map(Function::add, {p.linear(gated, channels), rest}));
    }
    return std::vector{x};
  };
}

TEST_F(Chains, HalvesThroughDilatedLayersWithShortcuts) { check_chains(dilated_stack(float16, 1, 16), {131}); }

TEST_F(Chains, SequencesOfABatchStayApart) { check_chains(dilated_stack(float32, 3, 8), {61}); }

TEST_F(Chains, Tf32) {
  target_.allows_tf32 = true;
  check_chains(dilated_stack(float32, 2, 16), {75});
}

TEST_F(Chains, HalvesWhoseBordersAreZerosInEveryLayer) {
  check_chains(
      [](Programs& p, const Size& length) {
        Value x = p.given(float16, {2, length, 8});
        for (const std::int64_t dilation : {1, 3, 1}) x = convolve(p, x, 24, dilation, dilation);
        return std::vector{x};
      },
      {45});
}

TEST_F(Chains, APerceptronOfOddWidths) {
  check_chains(
      [](Programs& p, const Size& rows) {
        Value x = p.given(float32, {1, rows, 21});
        for (const std::int64_t width : {50, 33, 18}) x = clipped(p, p.linear(x, width));
        return std::vector{x};
      },
      {70});
}

TEST_F(Chains, HalvesInBranchesShareALaunch) {
  Programs p;
  std::vector<Value> branches(3);
  for (Value& branch : branches) branch = p.linear(clipped(p, p.linear(p.given(float16, {1, 20, 16}), 24)), 17);
  EXPECT_EQ(expect_as_evaluated(p, {p.transpose(p.concat(branches, 2), {0, 2, 1})}, 0), 1);
}

TEST_F(Chains, LengthsThatVary) { check_chains(dilated_stack(float16, 1, 16), {65, 128}); }

TEST_F(Chains, BatchesAndLengthsThatVary) {
  check_chains(
      [](Programs& p, const Size& length) {
        Value x = p.given(float32, {p.symbol(2, 4), length, 8});
        for (const std::int64_t dilation : {3, 6}) x = convolve(p, x, 24, dilation, dilation);
        return std::vector{x};
      },
      {2, 40});
}

TEST_F(Chains, AResultThatIsAlsoAnOutputIsStored) {
  check_chains(
      [](Programs& p, const Size& rows) {
        const auto two_layers = [&](Value x) { return clipped(p, p.linear(clipped(p, p.linear(x, 32)), 16)); };
        const Value middle = two_layers(p.given(float16, {1, rows, 16}));
        return std::vector{middle, two_layers(middle)};
      },
      {40});
}

}  // namespace
}  // namespace reprise::testing
