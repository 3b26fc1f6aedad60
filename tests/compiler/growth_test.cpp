// What programs with symbolic sizes compile to. tests/runtime/growth_test.cpp checks their results.
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <set>

#include "compiler/codegen/kernel_library.hpp"
#include "compiler/compile.hpp"
#include "compiler/growing.hpp"
#include "compiler/schedule/choices.hpp"

namespace reprise::compiler {
namespace {

using testing::Growing;
using ::testing::HasSubstr;
using ::testing::Not;
using Model = std::function<std::vector<ir::Value>(Growing&, std::int64_t least, std::int64_t most)>;

std::vector<ir::Value> encoder(Growing& p, std::int64_t least, std::int64_t most) {
  return p.encode(p.symbol(least, most), 2);
}
std::vector<ir::Value> decoder(Growing& p, std::int64_t least, std::int64_t most) {
  return p.decode(p.symbol(least, most), 2);
}
std::vector<ir::Value> classifier(Growing& p, std::int64_t least, std::int64_t most) {
  const Size height = p.symbol(least, most);
  return p.classify(2, height, p.symbol(least, most));
}

Schedule schedule_of(const Model& model, std::int64_t least, std::int64_t most,
                     const Target& target = target_for("sm_90"), ElementType type = ElementType::float16) {
  Growing program{type, false};
  const std::vector<ir::Value> outputs = model(program, least, most);
  return compile(std::move(program).finish(outputs), target);
}

/// Of each launch.
std::vector<std::string> sources_of(const Schedule& schedule) {
  std::vector<std::string> sources;
  for (const Launch& launch : schedule.launches) {
    const std::string unit = KernelLibrary{target_for("sm_90")}.link({.launches = {launch}}).units.at(0).source;
    sources.push_back(unit.substr(unit.rfind("extern \"C\" __global__")));
  }
  return sources;
}

std::size_t count_of(const std::string& text, std::string_view word) {
  std::size_t count = 0;
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

std::set<Digest> constants_of(const Schedule& schedule) {
  std::set<Digest> keys;
  for (const Buffer& buffer : schedule.buffers) {
    if (buffer.kind == Buffer::Kind::constant) keys.insert(schedule.program[buffer.value].key);
  }
  return keys;
}

TEST(Growth, ABucketHasTheKernelsOfItsLargestShape) {
  const auto kinds = [](const Schedule& schedule) {
    std::vector<std::pair<std::string, bool>> all;
    all.reserve(schedule.launches.size());
    for (const Launch& launch : schedule.launches) all.emplace_back(launch.kernel.kind, launch.uses_matrix_unit);
    return all;
  };
  for (const auto& [chip, type] :
       {std::pair{"cpu", ElementType::float32}, {"gfx942", ElementType::float16}, {"sm_90", ElementType::float32}}) {
    for (const Model& model : {Model{encoder}, Model{decoder}, Model{classifier}}) {
      for (const std::int64_t most : {8, 32, 128}) {
        EXPECT_EQ(kinds(schedule_of(model, most / 2 + 1, most, target_for(chip), type)),
                  kinds(schedule_of(model, most, most, target_for(chip), type)))
            << chip << " at " << most;
      }
    }
  }
}

TEST(Growth, ABucketSharesItsTuningSubjectsWithItsLargestShape) {
  const auto subjects = [](std::int64_t least) {
    Choices choices;
    Target target = target_for("sm_90");
    target.choices = &choices;
    schedule_of(encoder, least, 128, target);
    std::set<std::string> all;
    for (const Question& question : choices.asked) {
      if (!question.subject.starts_with("map")) all.insert(question.subject);
    }
    return all;
  };
  EXPECT_THAT(subjects(65), ::testing::Contains("attention float16 2x128x128x16x16"));
  EXPECT_EQ(subjects(65), subjects(128));
}

TEST(Growth, SymbolicKernelsKeepTheirVectorsAndNarrowPositions) {
  for (const Model& model : {Model{encoder}, Model{decoder}}) {
    for (const std::string& source : sources_of(schedule_of(model, 33, 64))) {
      EXPECT_THAT(source, HasSubstr("rp::load"));
      EXPECT_THAT(source, HasSubstr("rp::store("));
      EXPECT_THAT(source, HasSubstr("using Index = int"));
    }
  }
}

TEST(Growth, AConvolutionDividesNoMoreOftenWithAnOpenImageSize) {
  const std::vector<std::string> open = sources_of(schedule_of(classifier, 129, 256));
  // It is near enough to the top of the bucket to get the same main loops, and no power of two.
  const std::vector<std::string> exact = sources_of(schedule_of(classifier, 245, 245));
  ASSERT_EQ(open.size(), exact.size());
  for (std::size_t i = 0; i < open.size(); ++i) {
    if (count_of(open[i], " contraction_") == 0) continue;
    const auto main_loop = [](const std::string& source) { return source.substr(0, source.find("block.multiply")); };
    EXPECT_LE(count_of(main_loop(open[i]), "rp::quotient"), count_of(main_loop(exact[i]), "rp::quotient")) << open[i];
    EXPECT_THAT(open[i], Not(::testing::ContainsRegex("(quotient|remainder)<Index>\\([^;]*, n[0-9]+\\);")));
  }
}

TEST(Growth, RowsOfASymbolicLengthAreUnrolled) {
  const Model softmax = [](Growing& p, std::int64_t least, std::int64_t most) {
    return std::vector{p.softmax(p.input(ElementType::float32, {4096, p.symbol(least, most)}), 1)};
  };
  EXPECT_THAT(sources_of(schedule_of(softmax, 129, 256)).at(0), Not(HasSubstr("RP_STRIDE")));
}

TEST(Growth, KernelsDoNotDependOnTheNumbersOfSymbols) {
  const Model renumbered = [](Growing& p, std::int64_t least, std::int64_t most) {
    p.symbol(2, 4);
    return encoder(p, least, most);
  };
  EXPECT_EQ(sources_of(schedule_of(encoder, 33, 64)), sources_of(schedule_of(renumbered, 33, 64)));
}

TEST(Growth, TheBucketsOfACacheShareMostOfTheirFunctions) {
  for (const auto& [chip, type] : {std::pair{"cpu", ElementType::float32}, {"sm_90", ElementType::float16}}) {
    KernelLibrary library{target_for(chip)};
    std::vector<std::size_t> counts;
    for (std::int64_t most = 8; most <= 128; most *= 2) {
      const auto units = library.link(schedule_of(decoder, most / 2 + 1, most, target_for(chip), type)).units;
      counts.push_back(units.empty() ? 0 : units[0].functions.size());
    }
    // Only the attention and the copy of the cache depend on its length.
    EXPECT_GT(counts[0], 4) << chip;
    for (std::size_t i = 1; i < counts.size(); ++i) EXPECT_LE(counts[i], 2) << chip << ", bucket " << i;
  }
}

TEST(Growth, BucketsShareTheirConstants) {
  for (const Model& model : {Model{encoder}, Model{decoder}, Model{classifier}})
    EXPECT_EQ(constants_of(schedule_of(model, 5, 8)), constants_of(schedule_of(model, 65, 128)));
}

TEST(Growth, BuffersHaveACapacityAndALiveSize) {
  const Schedule schedule = schedule_of(encoder, 33, 64);
  const Buffer& output = schedule.buffers[schedule.outputs.at(0)];
  EXPECT_EQ(output.bytes, 64 * Growing::kWidth * 2);
  EXPECT_EQ(output.live_bytes.at(Shape{35}), 35 * Growing::kWidth * 2);
}

TEST(Growth, AHeadOfSymbolicWidthIsNotJoinedIntoAnAttention) {
  const Model model = [](Growing& p, std::int64_t least, std::int64_t most) {
    const ir::Value x = p.input(ElementType::float16, {2, 40, p.symbol(least, most)});
    return std::vector{p.attention(x, x, x, p.input(ElementType::float16, {40}))};
  };
  EXPECT_EQ(schedule_of(model, 32, 32).launches.size(), 1);
  EXPECT_EQ(schedule_of(model, 17, 32).launches.size(), 3);
}

TEST(Growth, TheStepsOfAnUnrolledLoopShareAFunction) {
  const Model loop = [](Growing& p, std::int64_t /*least*/, std::int64_t most) { return p.recur(most); };
  const auto [calls, units] =
      KernelLibrary{target_for("sm_90")}.link(schedule_of(loop, 40, 40, target_for("sm_90"), ElementType::float32));
  EXPECT_EQ(calls.size(), 40);
  // The first step adds no offset.
  EXPECT_EQ(units.at(0).functions.size(), 2);
}

TEST(Growth, PositionsWidenWhenARangeNeedsIt) {
  const Model outer_sum = [](Growing& p, std::int64_t least, std::int64_t most) {
    const ir::Value column = p.input(ElementType::float32, {p.symbol(least, most), 1, 1});
    return std::vector{p.map(ir::Function::add, {column, p.input(ElementType::float32, {4096, 4096})})};
  };
  EXPECT_THAT(sources_of(schedule_of(outer_sum, 2, 4)).at(0), HasSubstr("using Index = int"));
  EXPECT_THAT(sources_of(schedule_of(outer_sum, 2, 200)).at(0), HasSubstr("using Index = rp::Int64"));
}

TEST(Growth, AWeightHasOneLayoutWhateverTheRows) {
  for (const ElementType type : {ElementType::float16, ElementType::float32, ElementType::float64}) {
    const Model gated = [&](Growing& p, std::int64_t least, std::int64_t most) {
      const auto times_weights = [&](ir::Value x, std::int64_t width) {
        return p.contract(x, p.fixed(type, {1, width, p.shape(x)[2].fixed()}));
      };
      const ir::Value x = p.input(type, {1, p.symbol(least, most), 100});
      const ir::Value gate = p.map(ir::Function::sigmoid, {times_weights(x, 200)});
      return std::vector{times_weights(p.map(ir::Function::mul, {gate, times_weights(x, 200)}), 100)};
    };
    for (const char* chip : {"cpu", "sm_90", "gfx942", "gfx1030", "gfx1201"}) {
      const auto constants = [&](std::int64_t least, std::int64_t most) {
        return constants_of(schedule_of(gated, least, most, target_for(chip), type));
      };
      const std::set<Digest> for_one_row = constants(1, 1);
      EXPECT_EQ(for_one_row.size(), 2);
      for (const std::int64_t rows : {2, 8, 40, 4096}) {
        EXPECT_EQ(constants(rows, rows), for_one_row) << chip << " " << name_of(type) << " at " << rows;
        EXPECT_EQ(constants(rows / 2 + 1, rows + 2), for_one_row) << chip << " " << name_of(type) << " near " << rows;
      }
    }
  }
}

TEST(Growth, AThinMatmulReadsPackedWeightsInWholeCacheLines) {
  const Model gemv = [](Growing& p, std::int64_t /*least*/, std::int64_t /*most*/) {
    return std::vector{
        p.contract(p.input(ElementType::float32, {1, 1, 256}), p.fixed(ElementType::float32, {1, 512, 256}))};
  };
  const std::string source = sources_of(schedule_of(gemv, 1, 1)).at(0);
  EXPECT_THAT(source, HasSubstr("rp::load<4>(p1"));
  // Each row has 32 bytes of a line, so four rows' teams are interleaved.
  EXPECT_THAT(source, ::testing::ContainsRegex("combine_team<[0-9]+, 4, 1>"));
}

}  // namespace
}  // namespace reprise::compiler
