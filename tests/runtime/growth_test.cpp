// General kernels give the evaluator's results at every length. tests/compiler/growth_test.cpp counts them.
#include <functional>

#include "compiler/growing.hpp"
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using Model = std::function<std::vector<ir::Value>(Growing&, std::int64_t length)>;

/// Every length to past the first tiles, then those on both sides of the edges of larger ones.
std::vector<std::int64_t> lengths(std::int64_t first) {
  std::vector<std::int64_t> all{40};
  for (std::int64_t length = 34; length >= first; --length) all.push_back(length);
  all.insert(all.end(), {63, 64, 65, 127, 128, 129, 200});
  return all;
}

void expect_right(const Model& model, ElementType type, const std::vector<std::int64_t>& all) {
  ProgramLoader loader{test_device()};
  std::size_t alone = 0;
  for (const std::int64_t length : all) {
    SCOPED_TRACE(length);
    Growing program{type};
    const std::vector<ir::Value> outputs = model(program, length);
    expect_as_evaluated(program, outputs, type == ElementType::float32 ? 1e-4 : 2e-2, &loader);
    if (alone == 0) alone = loader.function_count();
  }
  EXPECT_LE(loader.function_count(), 3 * alone);
}

/// A posed chip is there for its matrix unit.
ElementType device_type() {
  return test_device().info().architecture == "cpu" ? ElementType::float32 : ElementType::float16;
}

TEST(Growth, AnEncoderIsRightAtEveryLength) {
  expect_right([](Growing& p, std::int64_t length) { return p.encode(length, 1); }, device_type(), lengths(1));
}

TEST(Growth, ADecoderIsRightAtEveryLengthOfItsCache) {
  expect_right([](Growing& p, std::int64_t length) { return p.decode(length, 1); }, device_type(), lengths(0));
}

TEST(Growth, AnUnrolledLoopIsRightAtEveryCount) {
  expect_right([](Growing& p, std::int64_t length) { return p.recur(length); }, ElementType::float32, {40, 3, 41, 9});
}

}  // namespace
}  // namespace reprise::testing
