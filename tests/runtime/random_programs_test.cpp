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
  /// With `is_symbolic`, two symbols replace some of the extents.
  explicit RandomProgram(unsigned seed, bool is_symbolic = false)
      : Programs{seed}, type_{seed % 2 == 0 ? ElementType::float32 : ElementType::float16}, choices_{seed} {
    if (!is_symbolic) return;
    const std::int64_t most = 4 << seed % 3;
    lengths_ = {symbol(most == 4 ? 2 : most / 2 + 1, most), symbol(2, 4)};
  }

  std::vector<Value> grow() {
    std::vector<Value> values{given(type_, first_shape())};
    while (values.size() < 14) {
      set_origins({static_cast<int>(values.size())});
      // Mostly a chain, so that most steps reach the last value.
      const Value x = between(0, 3) > 0 ? values.back() : pick(values);
      if (const Value next = step(x, pick(values)); (*this)[next].size.most() <= (lengths_.empty() ? 6000 : 30000))
        values.push_back(next);
    }
    return {values.back(), pick(values)};
  }

 private:
  /// Takes one draw whatever the bounds are, and none of those that make data.
  std::int64_t between(std::int64_t low, std::int64_t high) { return choices_.between(low, high); }
  std::int64_t fixed_extent() { return between(0, 1) == 0 ? between(1, 9) : 4 * between(1, 4); }
  Size extent() {
    if (lengths_.empty() || between(0, 3) > 0) return fixed_extent();
    const Size& length = lengths_[between(0, 1)];
    return length * between(1, 2);
  }
  Sizes first_shape() {
    Sizes shape{extent(), fixed_extent(), fixed_extent()};
    if (!lengths_.empty()) shape[between(0, 2)] = lengths_[0];
    return shape;
  }
  Value pick(const std::vector<Value>& values) { return values[between(0, std::ssize(values) - 1)]; }

  /// Keeps sums small enough to be exact in float16.
  Value small(Value x) { return map(Function::max, {map(Function::min, {x, scalar(type_, 1)}), scalar(type_, -2)}); }

  Value step(Value x, Value other) {
    const Sizes whole = shape(x);
    const std::int64_t axis = between(0, 2);
    Sizes changed = whole;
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
        return concat(
            {x, between(0, 1) == 0 || !ir::is_fixed(changed) ? given(type_, changed) : fixed(type_, ir::fixed(changed)),
             map(Function::neg, {x})},
            axis);
      case 5: return gather(x, given_between(ElementType::int64, {extent()}, -whole[axis], whole[axis] - 1), axis);
      case 6: return map(Function::sub, {x, reduce(Function::max, x, {axis}, true)});
      case 7: return whole[axis].most() > 500 ? x : small(reduce(Function::add, small(x), {axis}, true));
      case 8: return whole[2].most() > 200 || !whole[2].is_fixed() ? x : small(linear(small(x), fixed_extent()));
      case 9: return whole[2].most() > 200 ? x : small(contract(small(x), small(cut(x, 1))));
      default:
        return map(Function::add,
                   {x, (*this)[other].size == (*this)[x].size ? reshape(other, whole) : given(type_, {whole[1], 1})});
    }
  }

  Value regroup(Value x) {
    if (const Sizes whole = shape(x); !lengths_.empty()) {
      return between(0, 1) == 0 ? reshape(x, {whole[0] * whole[1], 1, whole[2]})
                                : reshape(x, {whole[2], whole[0], whole[1]});
    }
    const std::int64_t size = (*this)[x].size.fixed();
    const std::int64_t last = std::gcd(size, fixed_extent() * fixed_extent());
    const std::int64_t first = std::gcd(size / last, fixed_extent());
    return reshape(x, {first, size / last / first, last});
  }

  Value cut(Value x, std::int64_t axis) {
    const Size length = shape(x)[axis];
    const std::int64_t stride = between(1, 2);
    const std::int64_t start = between(0, (length.least() - 1) / 2);
    const Size count = floor_div(length - 1 - start, stride) + 1;
    return between(0, 2) > 0 ? slice(x, axis, start, count, stride)
                             : slice(x, axis, length - 1 - start, count, -stride);
  }

  ElementType type_;
  Programs choices_;
  Sizes lengths_;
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
  RandomProgram program{GetParam(), true};
  const std::vector<Value> outputs = program.grow();
  SCOPED_TRACE(ir::to_string(program.with_outputs(outputs)));
  expect_as_evaluated(program, outputs, 0);
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomPrograms, ::testing::Range(0U, program_count()));
INSTANTIATE_TEST_SUITE_P(Lengths, GrowingPrograms, ::testing::Range(0U, program_count()));

}  // namespace
}  // namespace reprise::testing
