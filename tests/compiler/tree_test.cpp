#include "compiler/codegen/tree.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "compiler/codegen/horizontal_fusion.hpp"
#include "compiler/codegen/printer.hpp"
#include "compiler/codegen/writer.hpp"
#include "ir/builder.hpp"
#include "reprise/error.hpp"

namespace reprise::compiler {
namespace {

using enum ElementType;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Expr number(std::string_view name) { return code::variable(code::kIndex, name); }

std::string source_of(const KernelTemplate& kernel, const Linkage& linkage = {}) {
  std::string source;
  print_kernel(kernel, "kernel", linkage, source);
  return source;
}

std::string source_of(const Stmt& body) { return source_of(KernelTemplate{.function = code::lambda({}, body)}); }

TEST(Tree, EqualityIsStructural) {
  EXPECT_EQ(number("a") + 1, number("a") + 1);
  EXPECT_NE(number("a") + 1, number("a") + 2);
  EXPECT_NE(number("a") + number("b"), number("b") + number("a"));
  EXPECT_NE(code::integer(1), Expr{1});
  EXPECT_NE(code::zero(code::kFloat), code::zero(code::kInt));
}

TEST(Tree, AnElementHasTheTypeThatItIsReadIn) {
  EXPECT_EQ(code::variable(code::const_pointer(float16), "p")[0].type(), code::stored(float16));
  EXPECT_EQ(code::variable(code::vector(float16, 8), "v")[0].type(), code::kFloat);
  EXPECT_EQ(code::variable(code::array(code::kIndex, 4), "a")[0].type(), code::kIndex);
  EXPECT_THROW(number("a")[0], Error);
  EXPECT_THROW(code::select(number("a"), 1, 2), Error);
}

TEST(Tree, AnExpressionHasTheScopeAndLanesOfItsOperands) {
  const Expr sum = number("a").within(2) + code::lane(4).within(1);
  EXPECT_EQ(sum.scope, 2);
  EXPECT_EQ(sum.lanes, 4);
}

TEST(KernelWriter, DefinesAValueOnceInTheOutermostScopeThatHasItsOperands) {
  KernelWriter writer;
  writer.open_after(code::barrier());
  const Expr first = writer.define(code::kIndex, number("a") * 2);
  EXPECT_EQ(writer.define(code::kIndex, number("a") * 2), first);
  writer.define(code::kIndex, first.within(writer.innermost()) + 1);
  EXPECT_THAT(source_of(std::move(writer).finish("map", {}, 1)),
              HasSubstr("const Index v2 = a * 2;\n  __syncthreads();\n  const Index v3 = v2 + 1;\n}"));
}

TEST(Printer, KeepsTheShapeOfAnExpression) {
  const Expr a = number("a");
  EXPECT_THAT(source_of(code::evaluate((a + 1) * 2 - (a - 3) + a * 4)), HasSubstr(" (a + 1) * 2 - (a - 3) + a * 4;"));
  EXPECT_THAT(source_of(code::evaluate(code::select(code::less(a, 1), 2, 3) + a)), HasSubstr(" (a < 1 ? 2 : 3) + a;"));
}

TEST(Printer, AnIntegerIsALiteralOrAnArgumentOfItsOwnWidth) {
  constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
  const Stmt use = call_void(named("f"), {code::integer(0), code::integer(1), code::integer(2)});
  const KernelTemplate kernel{.function = code::lambda({code::variable(code::pointer(float32), "out")}, use),
                              .integers = {kLowest, 5, std::int64_t{1} << 40}};
  EXPECT_THAT(source_of(kernel, {.arguments = {1, 2}}),
              HasSubstr("(float* out, int n1, long long n2) {\n  f((-9223372036854775807LL - 1), n1, n2);"));
}

TEST(Printer, AConfigurationNamesItsTypesAndConstants) {
  EXPECT_THAT(source_of(code::configure(named("Config"), {{"kWaves", 4}, {"Element", code::kFloat}, {"kSkips", true}})),
              HasSubstr("struct Config { using Element = float; enum : int { kWaves = 4, kSkips = true }; };"));
}

/// Stores its one integer to each of its outputs, at its block index.
Launch filling(const std::vector<std::size_t>& outputs, std::int64_t value, std::int64_t blocks) {
  Exprs pointers;
  std::vector<Stmt> body;
  for (std::int64_t i = 0; i < std::ssize(outputs); ++i) {
    pointers.push_back(code::variable(code::pointer(int32), "out", i));
    body.push_back(code::assign(pointers.back()[code::block_index()], code::integer(0)));
  }
  return {.kernel = {.kind = "map", .function = code::lambda(pointers, code::sequence(body)), .integers = {value}},
          .blocks = blocks,
          .buffers = outputs,
          .written = outputs.size()};
}

TEST(HorizontalFusion, EachPartKeepsItsOutputsIntegersAndBlockIndex) {
  ir::Builder builder;
  const ir::Value value = builder.input(int32, {8});
  Schedule schedule{.program = std::move(builder).finish({value})};
  schedule.buffers.assign(3, {.value = schedule.program.inputs[0]});
  const Launch whole = join_launches({filling({2, 0}, 70, 3), filling({1}, 90, 5)}, schedule);
  EXPECT_THAT(whole.buffers, ElementsAre(2, 0, 1));
  EXPECT_EQ(whole.written, 3);
  EXPECT_EQ(whole.blocks, 8);
  EXPECT_THAT(source_of(whole.kernel), HasSubstr(R"((int* b0, int* b1, int* b2) {
  unsigned rest(blockIdx.x);
  if (rest < 3) return [&](unsigned own_block, int* out0, int* out1) RP_INLINE {
    out0[own_block] = 70;
    out1[own_block] = 70;
  }(rest, b0, b1);
  rest = rest - 3;
  if (rest < 5) return [&](unsigned own_block, int* out0) RP_INLINE {
    out0[own_block] = 90;
  }(rest, b2);
)"));
}

}  // namespace
}  // namespace reprise::compiler
