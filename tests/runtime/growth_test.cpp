// Kernels of symbolic sizes give the evaluator's results throughout their ranges. tests/compiler/growth_test.cpp checks
// what they are made of.
#include "compiler/growing.hpp"
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

/// A posed chip is there for its matrix unit.
ElementType device_type() {
  return test_device().info().architecture == "cpu" ? ElementType::float32 : ElementType::float16;
}

double device_tolerance() { return device_type() == ElementType::float32 ? 1e-4 : 2e-2; }

constexpr ir::Range kRanges[]{{1, 1}, {2, 4}, {17, 32}, {65, 128}, {3, 200}};

TEST(Growth, AnEncoderIsRightThroughoutEachRange) {
  for (const auto [least, most] : kRanges) {
    Growing p{device_type()};
    expect_as_evaluated(p, p.encode(p.symbol(least, most), 1), device_tolerance());
  }
}

TEST(Growth, ADecoderIsRightThroughoutEachRangeOfItsCache) {
  for (const auto [least, most] : kRanges) {
    Growing p{device_type()};
    expect_as_evaluated(p, p.decode(p.symbol(least, most), 1), device_tolerance());
  }
  Growing first{device_type()};
  expect_as_evaluated(first, first.decode(0, 1), device_tolerance());
}

TEST(Growth, AConvolutionalNetIsRightAtAnyBatchAndImageSize) {
  for (const auto [least, most] : {ir::Range{2, 4}, {17, 32}}) {
    Growing p{device_type()};
    const Size batch = p.symbol(2, 4);
    const Size height = p.symbol(least, most);
    expect_as_evaluated(p, p.classify(batch, height, p.symbol(9, 16)), device_tolerance());
  }
}

TEST(Growth, AnUnrolledLoopIsRightAtEveryCount) {
  for (const std::int64_t steps : {40, 3, 41, 9}) {
    Growing p{ElementType::float32};
    expect_as_evaluated(p, p.recur(steps), 1e-4);
  }
}

}  // namespace
}  // namespace reprise::testing
