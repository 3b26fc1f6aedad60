#include <gmock/gmock.h>

#include "compiler/compile.hpp"
#include "compiler/programs.hpp"

namespace reprise::compiler {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;
using ::testing::ElementsAre;

class Fusion : public ::testing::Test {
 protected:
  Schedule schedule(std::vector<Value> outputs) const {
    return compile(p.with_outputs(std::move(outputs)), target_for("sm_90"));
  }
  std::vector<std::string> kinds(std::vector<Value> outputs) const {
    std::vector<std::string> result;
    for (const Launch& launch : schedule(std::move(outputs)).launches) result.push_back(launch.kernel.kind);
    return result;
  }

  testing::Programs p;
};

TEST_F(Fusion, SoftmaxOverAnyAxisIsOneKernel) {
  const Value x = p.given(float32, {6, 40, 24});
  for (const std::int64_t axis : {0, 1, 2}) EXPECT_THAT(kinds({p.softmax(x, axis)}), ElementsAre("row")) << axis;
}

TEST_F(Fusion, ANormFromTwoSeparateMeansIsOneKernel) {
  const Value x = p.given(float32, {6, 40});
  const Value mean = p.mean(x, 1);
  const Value variance =
      p.map(Function::sub, {p.mean(p.map(Function::mul, {x, x}), 1), p.map(Function::mul, {mean, mean})});
  EXPECT_THAT(kinds({p.map(Function::div, {p.map(Function::sub, {x, mean}), variance})}), ElementsAre("row"));
}

TEST_F(Fusion, ARowThatNeedsOtherRowsStaysApart) {
  const Value x = p.given(float32, {32, 32});
  EXPECT_THAT(
      kinds({p.map(Function::add, {p.reduce(Function::add, x, {1}, true), p.reduce(Function::max, x, {0}, true)})}),
      ElementsAre("row", "row"));
}

TEST_F(Fusion, AnEncoderLayerIsSevenKernelsWithItsMatmulsOnMatrixCores) {
  const Value y = p.encoder(p.given(float16, {1, 48, 192}), 2, p.given(float16, {48}));
  EXPECT_THAT(kinds({y}),
              ElementsAre("contraction", "attention", "contraction", "row", "contraction", "contraction", "row"));
  for (const Launch& launch : schedule({y}).launches) EXPECT_EQ(launch.uses_matrix_unit, launch.kernel.kind != "row");
}

TEST_F(Fusion, NarrowMatmulsInARowAreOneKernel) {
  const Value hidden = p.map(Function::tanh, {p.linear(p.given(float16, {1, 48, 64}), 128)});
  EXPECT_THAT(kinds({p.linear(hidden, 64)}), ElementsAre("chain"));
}

TEST_F(Fusion, Float32UsesMatrixCoresOnlyWhereTheyKeepItsAccuracy) {
  const ir::Program program = p.with_outputs({p.linear(p.given(float32, {1, 64, 64}), 64)});
  EXPECT_TRUE(compile(program, target_for("sm_90")).launches.at(0).uses_matrix_unit);
  EXPECT_FALSE(compile(program, target_for("gfx1151")).launches.at(0).uses_matrix_unit);
}

TEST_F(Fusion, OnlyAnInputThatIsReadAboutOnceStaysOnTheHost) {
  const Value embedded = p.layer_norm(p.gather(p.fixed(float32, {50, 384}), p.given(int64, {512}), 0), 1);
  const Schedule both = schedule({embedded, p.linear(p.given(float32, {1, 1, 512}), 256)});
  EXPECT_TRUE(both.buffers[both.inputs[0]].streamed);
  EXPECT_FALSE(both.buffers[both.inputs[1]].streamed);
}

TEST_F(Fusion, OnlyALargeMatmulStoresAnOperandThatIsTheWrongWayRound) {
  const Value x = p.transpose(p.given(float16, {1, 256, 1024}), {0, 2, 1});
  EXPECT_THAT(kinds({p.linear(x, 1024)}), ElementsAre("map", "contraction"));
  EXPECT_THAT(kinds({p.linear(x, 32)}), ElementsAre("contraction"));
}

TEST_F(Fusion, SlicesAndReflectionsKeepTheLayoutOfTheirSource) {
  const Value y = p.transpose(p.linear(p.given(float16, {1, 1024, 512}), 512), {0, 2, 1});
  const Value gated =
      p.map(Function::mul, {p.slice(y, 1, 0, 256), p.map(Function::sigmoid, {p.slice(y, 1, 256, 256)})});
  const Value reflected = p.gather(gated, p.constant(p.random(int64, {1024}, 0, 1023)), 2);
  const Schedule all = schedule({p.linear(p.transpose(reflected, {0, 2, 1}), 512)});
  ASSERT_EQ(all.launches.size(), 3);
  for (const Launch& launch : all.launches) {
    for (const auto& [subject, option] : launch.work.choices)
      EXPECT_THAT(subject, ::testing::Not(::testing::ContainsRegex("transpose|computed")));
  }
}

TEST_F(Fusion, ALongChainIsCutSoThatArgumentsFit) {
  Value sum = p.given(float32, {8});
  for (int i = 0; i < 2000; ++i) sum = p.map(Function::add, {sum, p.given(float32, {8})});
  for (const Launch& launch : schedule({sum}).launches) EXPECT_LE(launch.buffers.size(), 256);
}

TEST_F(Fusion, TheArenaReusesSpaceButNeverWhileItIsLive) {
  Value x = p.given(float16, {1, 48, 64});
  const Value mask = p.given(float16, {48});
  const std::size_t for_two = schedule({x = p.encoder(p.encoder(x, 2, mask), 2, mask)}).arena_bytes;
  const Schedule deep = schedule({p.encoder(p.encoder(x, 2, mask), 2, mask)});
  EXPECT_LT(deep.arena_bytes, for_two * 3 / 2);
  std::vector<std::size_t> owner(deep.arena_bytes);
  for (const Launch& launch : deep.launches) {
    for (const std::size_t id : launch.buffers) {
      const Buffer& buffer = deep.buffers[id];
      if (buffer.kind != Buffer::Kind::arena) continue;
      const std::span bytes = std::span{owner}.subspan(buffer.offset, buffer.bytes);
      if (std::ranges::count(std::span{launch.buffers}.first(launch.written), id) > 0) std::ranges::fill(bytes, id);
      ASSERT_EQ(std::ranges::count(bytes, id), std::ssize(bytes));
    }
  }
}

}  // namespace
}  // namespace reprise::compiler
