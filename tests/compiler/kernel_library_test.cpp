#include "compiler/codegen/kernel_library.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <random>

#include "compiler/codegen/writer.hpp"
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

TEST(KernelLibrary, LayersThatDifferOnlyInAScalarShareAFunction) {
  testing::Programs p;
  ir::Value x = p.given(ElementType::float32, {1, 64, 512});
  for (const double scale : {0.5, 0.7, 0.9}) {
    const ir::Value product = p.contract(x, p.given(ElementType::float32, {1, 512, 512}));
    x = p.map(ir::Function::mul, {product, p.scalar(ElementType::float32, scale)});
  }
  const auto [calls, units] =
      KernelLibrary{target_for("sm_90")}.link(compile(p.with_outputs({x}), target_for("sm_90")));
  EXPECT_EQ(units.at(0).functions.size(), 1);
  ASSERT_EQ(calls.at(2).integers.size(), 1);
  EXPECT_EQ(calls[2].integers[0].value, std::bit_cast<std::int32_t>(0.9F));
}

TEST(KernelLibrary, FixedSizesAreLiteralsWhateverWasLinkedBefore) {
  KernelLibrary library{target_for("gfx942")};
  for (const std::int64_t tokens : {35, 34, 33}) {
    const Schedule schedule = encoder(tokens, 2);
    const std::vector<KernelCall> alone = KernelLibrary{target_for("gfx942")}.link(schedule).calls;
    const std::vector<KernelCall> calls = library.link(schedule).calls;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      EXPECT_EQ(calls[i].function, alone[i].function);
      EXPECT_TRUE(calls[i].integers.empty() && calls[i].words.empty());
    }
  }
}

TEST(KernelLibrary, ALaunchThatMayBeSkippedTakesItsBlocksAsAWord) {
  KernelLibrary library{target_for("gfx942")};
  Schedule schedule = encoder(33, 1);
  const std::string plain = library.link(schedule).calls.at(0).function;
  schedule.may_be_skipped = true;
  const std::vector<KernelCall> calls = library.link(schedule).calls;
  EXPECT_NE(calls.at(0).function, plain);
  for (std::size_t i = 0; i < calls.size(); ++i)
    EXPECT_EQ(calls[i].words, std::vector{SizeWord{schedule.launches[i].blocks}});
}

TEST(KernelLibrary, SymbolicIntegersAreWordsThatAreReadFirst) {
  const Size length = Size::symbol(0, {5, 8});
  KernelWriter writer;
  writer.write(call_void(
      named("f"), {writer.divisor(length), writer.integer(length * (std::int64_t{3} << 31)), writer.integer(length)}));
  const Schedule schedule{.launches = {{.kernel = std::move(writer).finish(
                                            "map", {code::variable(code::pointer(ElementType::int32), "out")}, 1),
                                        .blocks = 2 * length}}};
  const auto [calls, units] = KernelLibrary{target_for("sm_90")}.link(schedule);
  std::vector<std::int32_t> words;
  for (const SizeWord& word : calls.at(0).words) words.push_back(word.at(Shape{8}));
  EXPECT_THAT(words, ::testing::ElementsAre(16, 8, 1, 3, 0, 12));
  EXPECT_THAT(units.at(0).source, ::testing::EndsWith(R"((int* out, const int* words, int first_word) {
  const int n0 = words[first_word + 1];
  const rp::Divisor d0{n0, words[first_word + 2], words[first_word + 3]};
  const long long n1 = rp::join_words(words[first_word + 4], words[first_word + 5]);
  if (rp::is_spare_block(words[first_word])) return;
  using Index = int;
  f(d0, n1, n0);
}
)"));
}

TEST(SizeWord, AMultiplierAndAShiftDivideEveryPosition) {
  constexpr std::uint32_t kHighest = (1U << 31) - 1;
  const Size symbol = Size::symbol(0, {1, kHighest});
  std::mt19937 generator{1};
  for (int trial = 0; trial < 20'000; ++trial) {
    const auto divisor = static_cast<std::uint32_t>(
        trial < 300 ? trial + 1 : std::max<std::uint64_t>(generator() >> (1 + trial % 31), 1));
    const auto multiplier = static_cast<std::uint32_t>(SizeWord{symbol, SizeWord::Part::multiplier}.at(Shape{divisor}));
    const std::int32_t shift = SizeWord{symbol, SizeWord::Part::shift}.at(Shape{divisor});
    const std::uint32_t last_multiple = kHighest / divisor * divisor;
    for (const std::uint32_t x : {0U, divisor - 1, divisor, last_multiple - 1, last_multiple, kHighest}) {
      const auto high = static_cast<std::uint32_t>(std::uint64_t{x} * multiplier >> 32);
      ASSERT_EQ((high + x) >> shift, x / divisor) << x << " / " << divisor;
    }
  }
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
  EXPECT_EQ(target_for("gfx11-generic").mma_family, MmaFamily::wmma_rdna3);
  EXPECT_EQ(target_for("gfx9-4-generic").wave_size, 64);
  for (const char* unlisted : {"gfx11-7-generic", "gfx12-5-generic", "gfx13-generic", "gfx1250-strict:xnack-"}) {
    EXPECT_EQ(target_for(unlisted).mma_family, MmaFamily::none);
    EXPECT_EQ(target_for(unlisted).wave_size, 32);
  }
  EXPECT_TRUE(target_for("sm_90").early_start);
  EXPECT_FALSE(target_for("cpu:sm_90").early_start);
  for (const char* typo : {"", "gfx", "sm90", "gfx942 -O0", "cpu:cpu"}) EXPECT_THROW(target_for(typo), Error) << typo;
}

}  // namespace
}  // namespace reprise::compiler
