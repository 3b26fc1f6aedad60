#include "compiler/codegen/kernel_library.hpp"

#include <gtest/gtest.h>

#include "compiler/compile.hpp"
#include "compiler/programs.hpp"

namespace reprise::compiler {
namespace {

Schedule encoder(std::int64_t tokens, int layers) {
  testing::Programs p;
  ir::Value x = p.given(ElementType::float16, {1, tokens, 64});
  const ir::Value mask = p.given(ElementType::float16, {tokens});
  for (int i = 0; i < layers; ++i) x = p.encoder(x, 2, mask);
  return compile(p.with_outputs({x}), target_for("gfx942"));
}

std::size_t new_functions(KernelLibrary& library, const Schedule& schedule) {
  std::size_t count = 0;
  for (const TranslationUnit& unit : library.link(schedule, 3).units) count += unit.functions.size();
  return count;
}

TEST(KernelLibrary, EqualLayersShareTheirFunctions) {
  KernelLibrary library{target_for("gfx942")};
  EXPECT_LE(new_functions(library, encoder(32, 4)), 7);
  EXPECT_EQ(new_functions(library, encoder(32, 4)), 0);
}

TEST(KernelLibrary, TheFirstScheduleHasEveryIntegerBakedIn) {
  for (const KernelCall& call : KernelLibrary{target_for("gfx942")}.link(encoder(33, 2)).calls)
    EXPECT_TRUE(call.integers.empty());
}

TEST(KernelLibrary, GivesOutAgainWhatFailedToCompile) {
  KernelLibrary library{target_for("gfx942")};
  const Schedule schedule = encoder(32, 1);
  const std::vector<TranslationUnit> units = library.link(schedule).units;
  library.forget(units);
  EXPECT_EQ(library.link(schedule).units.at(0).functions, units.at(0).functions);
}

TEST(KernelLibrary, OneKernelInClustersOfTwoSizesIsTwoFunctions) {
  Schedule schedule;
  for (const int cluster : {1, 4, 2, 4})
    schedule.launches.push_back(
        {.kernel = {.kind = "row", .function = code::lambda({}, code::sequence({})), .cluster = cluster}});
  const auto [calls, units] = KernelLibrary{target_for("sm_90")}.link(schedule);
  EXPECT_EQ(units.at(0).functions, (std::vector{calls[0].function, calls[1].function, calls[2].function}));
  EXPECT_EQ(calls[1].function, calls[3].function);
  EXPECT_NE(calls[1].function, calls[2].function);
  EXPECT_NE(units[0].source.find("__cluster_dims__(2, 1, 1) __launch_bounds__(1) " + calls[2].function),
            std::string::npos);
}

/// Launches of one kernel, from different nodes, whose second integers differ.
Schedule parts(int count, std::int64_t growth, std::size_t statements = 1) {
  const code::Stmt use = code::evaluate(code::call(code::kOpaque, "at", {code::integer(0), code::integer(1)}));
  const code::Expr function = code::lambda({}, code::sequence(std::vector(statements, use)));
  Schedule schedule;
  for (int i = 0; i < count; ++i) {
    schedule.launches.push_back({.kernel = {.kind = "map", .function = function, .integers = {7, i}},
                                 .blocks = 1 + growth * i,
                                 .origins = {i}});
  }
  return schedule;
}

TEST(KernelLibrary, ManyLaunchesOfOneSizeTakeWhatDiffersAsAnArgument) {
  const auto [calls, units] = KernelLibrary{target_for("sm_90")}.link(parts(1000, 0));
  EXPECT_EQ(units.at(0).functions.size(), 17);
  EXPECT_TRUE(calls[15].integers.empty());
  ASSERT_EQ(calls[999].integers.size(), 1);
  EXPECT_EQ(calls[999].integers[0].value, 999);
  EXPECT_TRUE(units[0].source.ends_with("at(7, n1);\n}\n"));
}

TEST(KernelLibrary, LaunchesOfDifferentSizesStayBakedInUnitsOfBoundedSize) {
  const Schedule schedule = parts(100, 1, 3'000);
  const auto [calls, units] = KernelLibrary{target_for("sm_90")}.link(schedule, 2);
  std::size_t functions = 0;
  for (const TranslationUnit& unit : units) {
    EXPECT_LT(unit.source.size(), 1'100'000);
    functions += unit.functions.size();
  }
  EXPECT_EQ(functions, 100);
  for (const KernelCall& call : calls) EXPECT_TRUE(call.integers.empty());
}

TEST(Target, KnowsEachFamilyAndRefusesATypo) {
  EXPECT_EQ(target_for("gfx90a:sramecc+:xnack-").mma_family, MmaFamily::mfma);
  EXPECT_EQ(target_for("gfx1030").mma_family, MmaFamily::none);
  EXPECT_EQ(target_for("gfx1151").mma_family, MmaFamily::wmma_rdna3);
  EXPECT_EQ(target_for("cpu:gfx1201").mma_family, MmaFamily::wmma_rdna4);
  EXPECT_TRUE(target_for("sm_90").early_start);
  EXPECT_FALSE(target_for("cpu:sm_90").early_start);
  for (const char* typo : {"", "gfx", "sm90", "gfx942 -O0", "cpu:cpu"}) EXPECT_THROW(target_for(typo), Error) << typo;
}

}  // namespace
}  // namespace reprise::compiler
