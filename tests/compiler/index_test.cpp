#include "compiler/index.hpp"

#include <gtest/gtest.h>

#include "ir/strides.hpp"

#include "compiler/programs.hpp"

namespace reprise::compiler {
namespace {

/// The variables are the first atoms.
std::int64_t value_of(const IndexAlgebra& algebra, const Index& index, const std::vector<std::int64_t>& variables) {
  std::int64_t sum = index.constant;
  for (const auto& [id, weight] : index.terms) {
    const Atom& atom = algebra.atom(id);
    std::int64_t value =
        atom.kind == Atom::Kind::variable ? variables.at(id) : value_of(algebra, atom.operand, variables);
    if (atom.kind == Atom::Kind::quotient) value /= atom.parameter;
    if (atom.kind == Atom::Kind::remainder) value %= atom.parameter;
    if (atom.kind == Atom::Kind::clamped) value = std::min(value, atom.extent - 1);
    sum += weight * value;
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
      holds = tested >= 0 && tested < confined->condition->extent;
    }
    ASSERT_EQ(holds, value == rest);
    if (confined && holds) {
      ASSERT_EQ(value_of(algebra, confined->index, variables), value);
    }

    const std::int64_t low = algebra.range(index).low;
    const std::int64_t clamped = value_of(algebra, algebra.clamp(index - low, divisor), variables);
    ASSERT_TRUE(value - low < divisor ? clamped == value - low : clamped >= 0 && clamped < divisor);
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
