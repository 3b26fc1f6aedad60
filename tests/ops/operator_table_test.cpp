// The engine with an operator table of the test's own, and the catalogue that Reprise's table gives.
#include "lowering/operator_table.hpp"

#include <algorithm>

#include "host.hpp"
#include "ops/catalogue.hpp"
#include "support/errors.hpp"

namespace reprise::testing {
namespace {

using lowering::Call;
using lowering::Operator;
using lowering::OperatorTable;

void refuse_fancy(const Call& call) {
  if (call.flag("fancy")) lowering::unsupported("'fancy'");
}

constexpr Operator kRows[] = {
    {"Root", 1, "f32", 1, [](const Call& call) { return lowering::sqrt(call[0]); }, refuse_fancy},
};

TEST(OperatorTable, TheEngineLowersWithTheTableThatItIsGiven) {
  const OperatorTable table{kRows};
  const onnx::Model model = one_node("Root", {zeros({3})});
  lowering::require_supported(table, model);
  lowering::NodeNames names;
  ir::Program program;
  lowering::lower(table, model, {{ElementType::float32, {3}}}, names, [&](const auto& segment) {
    program = segment.programs.at(0);
    return std::nullopt;
  });
  EXPECT_EQ(program[program.outputs.at(0)].function, ir::Function::sqrt);
}

TEST(OperatorTable, TheSupportCheckKnowsOnlyTheTablesRows) {
  const OperatorTable table{kRows};
  EXPECT_TRUE(throws(ErrorCode::unsupported, "the operator Sqrt",
                     [&] { lowering::require_supported(table, one_node("Sqrt", {zeros({3})})); }));
  const onnx::Model fancy = one_node("Root", {zeros({3})}, {{"fancy", 1}});
  EXPECT_TRUE(throws(ErrorCode::unsupported, "'fancy'", [&] { lowering::require_supported(table, fancy); }));
}

TEST(OperatorTable, RefusesTwoRowsWithOneName) {
  EXPECT_TRUE(throws(ErrorCode::internal, "Root has two rows", [] { const OperatorTable table{kRows, kRows}; }));
}

TEST(Catalogue, GivesEachRowsDomainAndOperatorSets) {
  const std::vector<ops::Support> all = ops::catalogue();
  const auto opsets_of = [&](std::string_view domain, std::string_view name) {
    const auto row =
        std::ranges::find_if(all, [&](const auto& each) { return each.domain == domain && each.name == name; });
    return row == all.end() ? Shape{} : Shape{row->first_opset, row->last_opset};
  };
  EXPECT_EQ(opsets_of("ai.onnx", "Gelu"), (Shape{20, lowering::kNewestOpset}));
  EXPECT_EQ(opsets_of("ai.onnx", "Scatter"), (Shape{9, 10}));
  EXPECT_EQ(opsets_of("com.microsoft", "Gelu"), (Shape{1, 1}));
}

}  // namespace
}  // namespace reprise::testing
