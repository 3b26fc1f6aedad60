// Counts the functions that many lengths of one model compile. tests/runtime/growth_test.cpp checks their results.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "compiler/codegen/kernel_library.hpp"
#include "compiler/compile.hpp"
#include "compiler/growing.hpp"

namespace reprise::compiler {
namespace {

using testing::Growing;
using Lengths = std::vector<std::int64_t>;
using Model = std::function<std::vector<ir::Value>(Growing&, std::int64_t length)>;

std::vector<ir::Value> encoder(Growing& p, std::int64_t length) { return p.encode(length, 2); }
std::vector<ir::Value> decoder(Growing& p, std::int64_t length) { return p.decode(length, 2); }
std::vector<ir::Value> loop(Growing& p, std::int64_t length) { return p.recur(length); }

std::string source_of(const KernelTemplate& kernel) {
  std::string source;
  print_kernel(kernel, "kernel", {kernel.integers.begin(), kernel.integers.end()}, source);
  return source;
}

struct Counter {
  Schedule feed(const Model& model, std::int64_t length) {
    Growing program{type, false};
    const std::vector<ir::Value> outputs = model(program, length);
    Schedule schedule = compile(std::move(program).finish(outputs), target, history);
    for (const TranslationUnit& unit : library.link(schedule).units) functions += unit.functions.size();
    return schedule;
  }

  Target target;
  ElementType type;
  History history{target};
  KernelLibrary library{target};
  std::size_t functions = 0;
};

/// Rising, falling, and with beginnings that look more regular than they are.
std::vector<Lengths> orders(std::int64_t first, std::int64_t last) {
  Lengths rising(last - first + 1);
  std::iota(rising.begin(), rising.end(), first);
  std::vector<Lengths> all{rising};
  for (Lengths order : {Lengths{last, last - 1}, {64, 128, 32}, {3, 50}, {2, 1, 4}, {1, 32, 16}}) {
    for (const std::int64_t length : rising) {
      if (length < 10 || length % 32 < 2 || length == 16) order.push_back(length);
    }
    all.push_back(order);
  }
  return all;
}

void expect_three_shares(const Model& model, std::int64_t first, std::int64_t last) {
  for (const auto& [chip, type] :
       {std::pair{"cpu", ElementType::float32}, {"gfx942", ElementType::float16}, {"sm_90", ElementType::float32}}) {
    Counter alone{target_for(chip), type};
    alone.feed(model, 37);
    for (const Lengths& order : orders(first, last)) {
      Counter counter{target_for(chip), type};
      for (const std::int64_t length : order) counter.feed(model, length);
      EXPECT_LE(counter.functions, 3 * alone.functions) << chip << ", from " << order[0] << " and " << order[1];
    }
  }
}

TEST(Growth, EveryLengthOfAnEncoderCompilesThreeTimesTheKernelsOfOne) { expect_three_shares(encoder, 1, 128); }

TEST(Growth, EveryLengthOfACacheCompilesThreeTimesTheKernelsOfOne) { expect_three_shares(decoder, 0, 200); }

TEST(Growth, TheFirstLengthIsBakedInWheneverItComes) {
  Counter counter{target_for("sm_90"), ElementType::float16};
  const auto is_baked = [&](std::int64_t length) {
    return std::ranges::none_of(counter.feed(encoder, length).launches, &Launch::is_general);
  };
  EXPECT_TRUE(is_baked(33));
  EXPECT_FALSE(is_baked(34));
  EXPECT_TRUE(is_baked(33));
}

TEST(Growth, GeneralKernelsKeepTheirMatrixCoresAndVectorLoads) {
  Counter counter{target_for("sm_90"), ElementType::float16};
  const auto on_matrix_cores = std::ranges::count(counter.feed(encoder, 64).launches, true, &Launch::uses_matrix_unit);
  const Schedule general = counter.feed(encoder, 37);
  EXPECT_EQ(std::ranges::count(general.launches, true, &Launch::uses_matrix_unit), on_matrix_cores);
  for (const Launch& launch : general.launches) {
    const std::string source = source_of(launch.kernel);
    EXPECT_NE(source.find("rp::load"), std::string::npos) << source;
    EXPECT_NE(source.find("rp::store("), std::string::npos) << source;
  }
}

TEST(Growth, ANewLengthHasNoNewConstant) {
  for (const Model& model : {Model{encoder}, Model{decoder}}) {
    Counter counter{target_for("gfx942"), ElementType::float16};
    const auto constants = [&](std::int64_t length) {
      const Schedule schedule = counter.feed(model, length);
      std::vector<Digest> keys;
      for (const Buffer& buffer : schedule.buffers) {
        if (buffer.kind == Buffer::Kind::constant) keys.push_back(schedule.program[buffer.value].key);
      }
      return keys;
    };
    constants(5);
    const std::vector<Digest> second = constants(6);
    EXPECT_EQ(constants(77), second);
  }
}

TEST(Growth, AnUnrolledLoopCompilesItsBodyOnce) {
  Counter counter{target_for("sm_90"), ElementType::float32};
  EXPECT_EQ(counter.feed(loop, 40).launches.size(), 40);
  EXPECT_EQ(counter.functions, 1);
}

TEST(Growth, PositionsWidenWhenALengthNeedsIt) {
  const Model outer_sum = [](Growing& p, std::int64_t length) {
    const ir::Value column = p.input(ElementType::float32, {length, 1, 1});
    return std::vector{p.map(ir::Function::add, {column, p.input(ElementType::float32, {4096, 4096})})};
  };
  Counter counter{target_for("sm_90"), ElementType::float32};
  const auto is_wide = [&](std::int64_t length) {
    return source_of(counter.feed(outer_sum, length).launches.at(0).kernel).find("using Index = rp::Int64") !=
           std::string::npos;
  };
  EXPECT_FALSE(is_wide(2));
  EXPECT_FALSE(is_wide(3));
  EXPECT_TRUE(is_wide(200));
}

}  // namespace
}  // namespace reprise::compiler
