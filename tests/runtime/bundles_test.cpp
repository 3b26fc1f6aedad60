// Kernels that share a launch, and kernels that write into a concat, against the host's evaluator.
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

TEST(BundleKernels, RowsAndMapsOfAnyGeometryShareALaunch) {
  Programs p;
  const Value table = p.given(int32, {7, 5});
  const Value shared = p.softmax(p.given(float32, {3, 700}), 1);
  const std::vector outputs{p.softmax(p.given(float32, {40, 6}), 1), p.layer_norm(p.given(float32, {2, 200}), 1),
                            p.gather(table, p.given(p.random(int64, {300}, -7, 6)), 0), shared,
                            p.reduce(Function::max, shared, {1}, false)};
  EXPECT_EQ(expect_as_evaluated(p, outputs, 1e-5), 1);
}

TEST(BundleKernels, BranchesAdvanceTogetherAndWriteIntoTheirSlices) {
  Programs p;
  std::vector<Value> branches(3);
  // Too wide for a chain.
  for (Value& branch : branches)
    branch = p.linear(p.linear(p.given(p.random(float16, {1, 20, 16}, -1, 1)), 264, 0.125), 17, 0.125);
  EXPECT_EQ(expect_as_evaluated(p, {p.transpose(p.concat(branches, 2), {0, 2, 1})}, 4e-3), 2);
}

TEST(BundleKernels, AConcatInTheArenaLivesFromItsFirstWriter) {
  Programs p;
  const Value x = p.given(float32, {1, 20, 16});
  const Value early = p.reduce(Function::add, p.reshape(x, {1, 20, 8, 2}), {3}, false);
  const Value late = p.linear(p.linear(p.linear(x, 24), 24), 9);
  const Value twice = p.linear(p.given(float32, {1, 20, 16}), 8);
  const Value inner = p.concat({late, x, x, x, x}, 2);
  const Value joined = p.concat({early, twice, inner, twice, x}, 2);
  const std::vector outputs{p.reduce(Function::max, joined, {1}, false), p.reduce(Function::min, joined, {2}, false)};
  expect_as_evaluated(p, outputs, 0);
}

TEST(BundleKernels, ARowHoldsTheConcatOfItsReductionsAndAGatherByThem) {
  for (const std::int64_t axis : {0, 1}) {
    Programs p;
    const Value x = p.given(int64, {6, 70, 4});
    const Value ends = p.concat({p.reduce(Function::min, x, {1}, false),
                                 p.reduce(Function::max, p.slice(x, 1, 3, 2), {1}, false), p.given(int64, {6, 4})},
                                axis);
    EXPECT_EQ(expect_as_evaluated(p, {p.gather(p.fixed(float32, {9}), ends, 0)}, 0), 1);
  }
}

TEST(BundleKernels, ReductionsThatAreGatheredFromOtherRowsAreStoredFirst) {
  Programs p;
  const Value sums = p.reduce(Function::add, p.given(float32, {9, 70}), {1}, false);
  EXPECT_EQ(expect_as_evaluated(p, {p.gather(sums, p.given(int64, {9}), 0)}, 0), 2);
}

}  // namespace
}  // namespace reprise::testing
