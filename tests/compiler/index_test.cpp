#include "compiler/index.hpp"

#include <gtest/gtest.h>

#include "ir/strides.hpp"

#include "compiler/programs.hpp"

namespace reprise::compiler {
namespace {

/// The variables are the first atoms.
std::int64_t value_of(const IndexAlgebra& algebra, const Index& index, const std::vector<std::int64_t>& variables,
                      const std::vector<std::int64_t>& symbols = {}) {
  std::int64_t sum = index.constant.at(symbols);
  for (const auto& [id, weight] : index.terms) {
    const Atom& atom = algebra.atom(id);
    std::int64_t value =
        atom.kind == Atom::Kind::variable ? variables.at(id) : value_of(algebra, atom.operand, variables, symbols);
    if (atom.kind == Atom::Kind::quotient) value /= atom.parameter.at(symbols);
    if (atom.kind == Atom::Kind::remainder) value %= atom.parameter.at(symbols);
    if (atom.kind == Atom::Kind::clamped) value = std::min(value, atom.extent.at(symbols) - 1);
    sum += weight.at(symbols) * value;
  }
  return sum;
}

TEST(IndexAlgebra, AgreesWithPlainArithmetic) {
  testing::Programs random;
  for (int trial = 0; trial < 2000; ++trial) {
    IndexAlgebra algebra;
    Index index = random.between(-20, 20);
    std::vector<std::int64_t> variables;
    for (int i = 0; i < 3; ++i) {
      const std::int64_t extent = random.between(2, 9);
      index = index + algebra.variable(extent) * (random.between(-2, 6) << random.between(0, 3));
      variables.push_back(random.between(0, extent - 1));
    }
    const std::int64_t value = value_of(algebra, index, variables);
    const std::int64_t divisor = random.between(1, 6) << random.between(0, 3);
    const auto [quotient, remainder] = algebra.divide(index, divisor);
    const std::int64_t rest = (value % divisor + divisor) % divisor;
    ASSERT_EQ(value_of(algebra, remainder, variables), rest);
    ASSERT_EQ(value_of(algebra, quotient, variables), (value - rest) / divisor);

    const auto confined = algebra.confine(index, divisor);
    bool holds = confined.has_value();
    if (confined && confined->condition) {
      const std::int64_t tested = value_of(algebra, confined->condition->index, variables);
      holds = tested >= 0 && tested < confined->condition->extent.fixed();
    }
    ASSERT_EQ(holds, value == rest);
    if (confined && holds) {
      ASSERT_EQ(value_of(algebra, confined->index, variables), value);
    }

    const std::int64_t low = algebra.range(index).low.fixed();
    const std::int64_t clamped = value_of(algebra, algebra.clamp(index - low, divisor), variables);
    ASSERT_TRUE(value - low < divisor ? clamped == value - low : clamped >= 0 && clamped < divisor);
  }
}

TEST(IndexAlgebra, AgreesWithPlainArithmeticAtAnyValueOfItsSymbols) {
  testing::Programs random;
  const auto extent = [&] {
    Size size = random.between(1, 3) << random.between(0, 2);
    for (std::int64_t i = random.between(-1, 2); i > 0; --i) {
      const Size symbol = random.between(0, 1) == 0 ? Size::symbol(0, {1, 5}) : Size::symbol(1, {1, 3});
      const std::int64_t form = random.between(0, 5);
      size *= form == 0 ? symbol + 2 : form == 1 ? ceil_div(symbol, 2) + random.between(0, 2) : symbol;
    }
    return size;
  };
  for (int trial = 0; trial < 3000; ++trial) {
    const std::vector<std::int64_t> symbols{random.between(1, 5), random.between(1, 3), random.between(0, 3)};
    IndexAlgebra algebra;
    Index index = extent() * random.between(-1, 1) +
                  (Size::symbol(2, {0, 3}) - random.between(0, 1)) * random.between(-1, 1) * extent();
    std::vector<std::int64_t> variables;
    for (int i = 0; i < 3; ++i) {
      const Size count = extent();
      if (count == 1) continue;
      const std::int64_t sign = random.between(0, 7);
      index = index + algebra.variable(count) * extent() *
                          (sign == 0   ? Size::symbol(2, {0, 3}) - 2
                           : sign == 1 ? -1
                                       : 1);
      variables.push_back(random.between(0, count.at(symbols) - 1));
    }
    const auto at = [&](const Index& each) { return value_of(algebra, each, variables, symbols); };
    const auto is_in_range = [&](const Index& each) {
      return algebra.range(each).low.at(symbols) <= at(each) && at(each) <= algebra.range(each).high.at(symbols);
    };
    const std::int64_t value = at(index);
    const Size divisor = extent();
    const std::int64_t by = divisor.at(symbols);
    const auto [quotient, remainder] = algebra.divide(index, divisor);
    const std::int64_t rest = (value % by + by) % by;
    ASSERT_EQ(at(remainder), rest);
    ASSERT_EQ(at(quotient), (value - rest) / by);
    ASSERT_TRUE(is_in_range(index) && is_in_range(quotient) && is_in_range(remainder));

    const auto confined = algebra.confine(index, divisor);
    bool holds = confined.has_value();
    if (confined && confined->condition) {
      const std::int64_t tested = at(confined->condition->index);
      holds = tested >= 0 && tested < confined->condition->extent.at(symbols);
    }
    ASSERT_EQ(holds, value == rest);
    if (confined && holds) {
      ASSERT_EQ(at(confined->index), value);
    }

    const Index raised = index - algebra.range(index).low;
    const std::int64_t clamped = at(algebra.clamp(raised, divisor));
    ASSERT_TRUE(at(raised) < by ? clamped == at(raised) : clamped >= 0 && clamped < by);
  }
}

TEST(IndexAlgebra, UndoesATransposeWithoutDividing) {
  IndexAlgebra algebra;
  const ir::Node transpose{.op = ir::Op::view, .shape = {5, 3}, .strides = {1, 5}};
  const Index row = algebra.variable(5);
  const Index column = algebra.variable(3);
  EXPECT_EQ(algebra.through(transpose, row * 3 + column), column * 5 + row);
  EXPECT_EQ(algebra.through(ir::inverse(transpose), column * 5 + row), row * 3 + column);
}

}  // namespace
}  // namespace reprise::compiler
