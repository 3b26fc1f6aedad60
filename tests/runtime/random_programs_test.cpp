// Seeded programs of views, pads, joins, gathers, reductions and products, whose results are exact.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "ir/print.hpp"
#include "runtime/differential.hpp"

namespace reprise::testing {
namespace {

using ir::Value;

class RandomProgram : public Programs {
 public:
  /// The steps depend on the seed alone, or nearly so. A `length` replaces some of the extents.
  explicit RandomProgram(unsigned seed, std::int64_t length = 0)
      : Programs{seed},
        type_{seed % 2 == 0 ? ElementType::float32 : ElementType::float16},
        length_{length},
        choices_{seed} {}

  std::vector<Value> grow() {
    std::vector<Value> values{given(type_, first_shape())};
    while (values.size() < (length_ == 0 ? 14 : 9)) {
      set_origins({static_cast<int>(values.size())});
      // Mostly a chain, so that most steps reach the last value.
      const Value x = between(0, 3) > 0 ? values.back() : pick(values);
      if (const Value next = step(x, pick(values)); (*this)[next].size <= (length_ == 0 ? 6000 : 60000))
        values.push_back(next);
    }
    return {values.back(), pick(values)};
  }

 private:
  /// Takes one draw whatever the bounds are, and none of those that make data.
  std::int64_t between(std::int64_t low, std::int64_t high) { return choices_.between(low, high); }
  std::int64_t fixed_extent() { return between(0, 1) == 0 ? between(1, 9) : 4 * between(1, 4); }
  std::int64_t extent() { return length_ > 0 && between(0, 3) == 0 ? length_ * between(1, 2) : fixed_extent(); }
  Shape first_shape() {
    Shape shape{extent(), fixed_extent(), fixed_extent()};
    if (length_ > 0) shape[between(0, 2)] = length_;
    return shape;
  }
  Value pick(const std::vector<Value>& values) { return values[between(0, std::ssize(values) - 1)]; }

  /// Keeps sums small enough to be exact in float16.
  Value small(Value x) { return map(Function::max, {map(Function::min, {x, scalar(type_, 1)}), scalar(type_, -2)}); }

  Value step(Value x, Value other) {
    const Shape whole = shape(x);
    const std::int64_t axis = between(0, 2);
    Shape changed = whole;
    changed[axis] = extent();
    switch (between(0, 10)) {
      case 0:
        return transpose(x, between(0, 1) == 0 ? ir::Axes{axis, (axis + 1) % 3, (axis + 2) % 3}
                                               : ir::Axes{axis, (axis + 2) % 3, (axis + 1) % 3});
      case 1: return regroup(x);
      case 2: return cut(x, axis);
      case 3:
        return pad(x, {0, between(0, 2), 4 * between(0, 1)}, {between(0, 1), between(0, 2), between(0, 4)},
                   scalar(type_, static_cast<double>(between(0, 1))));
      case 4:
        return concat({x, between(0, 1) == 0 ? given(type_, changed) : fixed(type_, changed), map(Function::neg, {x})},
                      axis);
      case 5:
        return gather(x,
                      given(random(ElementType::int64, {extent()}, -static_cast<int>(whole[axis]),
                                   static_cast<int>(whole[axis]) - 1)),
                      axis);
      case 6: return map(Function::sub, {x, reduce(Function::max, x, {axis}, true)});
      case 7: return whole[axis] > 500 ? x : small(reduce(Function::add, small(x), {axis}, true));
      case 8: return whole[2] > 200 ? x : small(linear(small(x), extent()));
      case 9: return whole[2] > 200 ? x : small(contract(small(x), small(cut(x, 1))));
      default:
        return map(Function::add,
                   {x, (*this)[other].size == (*this)[x].size ? reshape(other, whole) : given(type_, {whole[1], 1})});
    }
  }

  Value regroup(Value x) {
    const std::int64_t size = (*this)[x].size;
    if (const Shape whole = shape(x); length_ > 0) {
      return between(0, 1) == 0 ? reshape(x, {whole[0] * whole[1], 1, whole[2]})
                                : reshape(x, {whole[2], whole[0], whole[1]});
    }
    const std::int64_t last = std::gcd(size, extent() * extent());
    const std::int64_t first = std::gcd(size / last, extent());
    return reshape(x, {first, size / last / first, last});
  }

  Value cut(Value x, std::int64_t axis) {
    const std::int64_t length = shape(x)[axis];
    const std::int64_t stride = between(1, 2);
    const std::int64_t start = between(0, (length - 1) / 2);
    const std::int64_t count = (length - 1 - start) / stride + 1;
    return between(0, 2) > 0 ? slice(x, axis, start, count, stride)
                             : slice(x, axis, length - 1 - start, count, -stride);
  }

  ElementType type_;
  std::int64_t length_;
  Programs choices_;
};

unsigned program_count() {
  const char* asked = std::getenv("REPRISE_TEST_PROGRAMS");
  return asked == nullptr ? 12 : std::stoul(asked);
}

using RandomPrograms = ::testing::TestWithParam<unsigned>;

TEST_P(RandomPrograms, MatchTheEvaluator) {
  RandomProgram program{GetParam()};
  const std::vector<Value> outputs = program.grow();
  SCOPED_TRACE(ir::to_string(program.with_outputs(outputs)));
  expect_as_evaluated(program, outputs, 0);
}

using GrowingPrograms = ::testing::TestWithParam<unsigned>;

TEST_P(GrowingPrograms, MatchTheEvaluatorAtEachLength) {
  ProgramLoader loader{test_device()};
  // The later ones break what the first two suggest.
  const bool starts_even = GetParam() % 3 == 0;
  for (const std::int64_t length : {starts_even ? 8 : 5, starts_even ? 16 : 7, 11, 2, 1, 19}) {
    RandomProgram program{GetParam(), length};
    const std::vector<Value> outputs = program.grow();
    SCOPED_TRACE(ir::to_string(program.with_outputs(outputs)));
    expect_as_evaluated(program, outputs, 0, &loader);
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomPrograms, ::testing::Range(0U, program_count()));
INSTANTIATE_TEST_SUITE_P(Lengths, GrowingPrograms, ::testing::Range(0U, program_count() / 3));

}  // namespace
}  // namespace reprise::testing
