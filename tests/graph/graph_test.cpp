#include <numeric>
#include <random>

#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

using GraphTest = test::GraphFixture;

TEST_F(GraphTest, EdgesFollowReadsAndWrites) {
  EXPECT_WAITS(graph.launch(put, {}, cell(0), 1));
  EXPECT_WAITS(graph.launch(mix, {}, cell(0), cell(1), 0), 0);
  EXPECT_WAITS(graph.launch(mix, {}, cell(0), cell(2), 0), 0);
  EXPECT_WAITS(graph.launch(put, {}, cell(0), 2), 1, 2);
  EXPECT_WAITS(graph.launch(put, {}, cell(0), 3), 3);
  EXPECT_WAITS(graph.launch(mix, {}, cell(0), cell(0), 0), 4);
}

TEST_F(GraphTest, EdgesFollowBytesNotAllocations) {
  EXPECT_WAITS(graph.fill(cells.slice(0, 10), {}));
  EXPECT_WAITS(graph.fill(cells.slice(10, 10), {}));
  EXPECT_WAITS(graph.copy(cells.slice(9, 2), cells.slice(20, 2)), 0, 1);
  EXPECT_WAITS(graph.fill(cells.slice(8, 1), {}), 0);
  EXPECT_WAITS(graph.fill(cells.slice(9, 0), {}));
  EXPECT_WAITS(graph.fill(cells.slice(9, 3), {}), 1, 2);
}

TEST_F(GraphTest, WhatCannotBeSeenIsABarrierUnlessDeclared) {
  auto* const opaque = static_cast<unsigned*>(cell(9).device_address());
  graph.launch(put, {}, cell(0), 1);
  graph.launch(put, {}, cell(1), 1);
  graph.launch(put, {}, cell(1), 2);
  EXPECT_WAITS(graph.launch(nothing, {}), 0, 2);
  EXPECT_WAITS(graph.launch(put, {}, cell(2), 1), 3);
  EXPECT_WAITS(graph.launch(mix, {}, cell(5), opaque, 1), 4);
  EXPECT_WAITS(graph.launch({.other_uses = {{writes(cell(9))}}}, put, {}, opaque, 1), 5);
  EXPECT_WAITS(graph.launch({.other_uses = std::vector<Use>{}}, nothing, {}), 5);
  EXPECT_WAITS(graph.launch(mix, {}, cell(9), cell(3), 0), 6);
}

TEST_F(GraphTest, KernelsOfAModuleWithGlobalsKeepProgramOrder) {
  const Module counter = Module::compile(device, test::kCounter);
  const auto take = counter.kernel<unsigned*>("take");
  cells[9] = 10;
  EXPECT_WAITS(graph.copy(cell(9), counter.global("count")));
  EXPECT_WAITS(graph.launch(take, {}, cell(0)), 0);
  EXPECT_WAITS(graph.launch(take, {}, cell(1)), 1);
  graph.launch(counter.kernel<>("tick"), {});
  graph.copy(counter.global("count"), cell(2));
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(std::vector(&cells[0], &cells[3]), (std::vector{10U, 11U, 13U}));
}

TEST_F(GraphTest, AnExplicitEdgeOrdersWhatMemoryDoesNot) {
  const LaunchOptions blind{.other_uses = std::vector<Use>{}};
  auto* const opaque = static_cast<unsigned*>(cell(0).device_address());
  const Node first = graph.launch(blind, put, {}, opaque, 1);
  const Node second = graph.launch(blind, put, {}, opaque, 2);
  graph.order(first, second);
  graph.order(first, second);
  EXPECT_WAITS(second, 0);
  EXPECT_ERROR(invalid_argument, "not added before", graph.order(second, first));
  EXPECT_ERROR(invalid_argument, "no node 2", graph.order(first, Node{2}));
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], 2);
}

TEST_F(GraphTest, RandomGraphsGiveTheResultOfProgramOrder) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random{seed};
    std::vector<unsigned> expected(64);
    std::iota(expected.begin(), expected.end(), seed);
    const Buffer<unsigned> data{device, expected.size()};
    const std::vector<unsigned> initial = expected;
    Graph program{device, {.chain = seed % 5 == 0}};
    for (unsigned step = 0; step < 60; ++step) {
      const unsigned count = 1 + random() % 8;
      const unsigned from = random() % (65 - count);
      const unsigned to = random() % (65 - count);
      if (random() % 20 == 0) program.launch(nothing, {});
      if (from < to + count && to < from + count) {
        program.fill(data.subarray(to, count), static_cast<std::byte>(step));
        std::fill_n(&expected[to], count, step * 0x01010101U);
      } else if (random() % 4 == 0) {
        program.copy(data.subarray(from, count), data.subarray(to, count));
        std::copy_n(&expected[from], count, &expected[to]);
      } else {
        program.launch({.early_start = seed % 2 == 0}, mix, {1, count}, data.subarray(from, count),
                       data.subarray(to, count), step);
        for (unsigned i = 0; i < count; ++i) expected[to + i] = expected[to + i] * 31 + expected[from + i] + step;
      }
    }
    Executable executable = program.instantiate();
    for (const auto run : {&Executable::replay, &Executable::launch}) {
      test::upload(stream, initial, data);
      (executable.*run)(stream);
      ASSERT_EQ(test::download(stream, data), expected) << "seed " << seed;
    }
  }
}

TEST_F(GraphTest, ManyWritersAndReadersOfOneRangeMakeFewEdges) {
  constexpr unsigned kWide = 500;
  for (unsigned i = 0; i < kWide; ++i) graph.launch(put, {}, cell(i), i + 1);
  for (unsigned i = 0; i < kWide; ++i) graph.launch(mix, {}, cell(0, kWide), cell(kWide + i), i);
  for (unsigned i = 0; i < kWide; ++i) graph.launch(put, {}, cell(kWide - 1 - i), 0);
  std::size_t edges = 0;
  for (std::size_t index = 0; index < graph.size(); ++index) edges += graph.dependencies({index}).size();
  EXPECT_LE(edges, 2 * graph.size());
  graph.instantiate().replay(stream).wait();
  std::vector<unsigned> expected(2 * kWide);
  std::iota(expected.begin() + kWide, expected.end(), 1);
  EXPECT_EQ(first_cells(2 * kWide), expected);
}

TEST_F(GraphTest, CopiesAndFillsAreExactAtEveryAlignment) {
  constexpr std::size_t kRow = 128;
  const Pinned<unsigned char> source{device, kRow};
  const Pinned<unsigned char> rows{device, 2000 * kRow};
  std::iota(source.begin(), source.end(), 0);
  std::ranges::fill(rows, 0xee);
  std::vector<unsigned char> expected(rows.begin(), rows.end());
  std::size_t row = 0;
  for (const std::size_t size : {0, 1, 3, 15, 16, 17, 100}) {
    for (std::size_t to = 0; to < 17; ++to) {
      for (const std::size_t skew : {0, 1, 4}) {
        graph.copy(source.slice(to + skew, size), rows.slice(row + to, size));
        std::copy_n(&source[to + skew], size, &expected[row + to]);
        row += kRow;
      }
      graph.fill(rows.slice(row + to, size), std::byte{0x9a});
      std::fill_n(&expected[row + to], size, 0x9a);
      row += kRow;
    }
  }
  graph.instantiate().replay(stream).wait();
  EXPECT_TRUE(std::ranges::equal(rows, expected));
}

TEST_F(GraphTest, ACopyLargerThanTheGridIsWhole) {
  const std::size_t count = 3'000'001;
  const Pinned<unsigned> in{device, count};
  const Pinned<unsigned> out{device, count};
  const Buffer<unsigned> between{device, count};
  std::iota(in.begin(), in.end(), 0);
  graph.copy(in, between);
  graph.copy(between, out);
  graph.instantiate().replay(stream).wait();
  EXPECT_TRUE(std::equal(in.begin(), in.end(), out.begin()));
}

TEST_F(GraphTest, ARefusedCallAddsNothing) {
  const auto refuse = [&](const char* words, const Geometry& geometry) {
    EXPECT_ERROR(invalid_argument, words, graph.launch(put, geometry, cell(0), 1));
  };
  refuse("zero", {0, 1});
  refuse("threads", {1, 1025});
  refuse("threads", {1, {65536, 65536, 1}});
  refuse("a grid has at most", {{1, 65536}, 1});
  refuse("shared memory", {1, 1, 1 << 20});
  if (detail::state_of(device).is_amd()) refuse("2^32", {1 << 24, 256});
  EXPECT_ERROR(invalid_argument, "takes 2 arguments", graph.launch_untyped(put, {}, {}));
  EXPECT_ERROR(invalid_argument, "4 bytes, not 8",
               graph.launch_untyped(put, {}, std::array<Argument, 2>{writes(cell(0)), by_value(1.0)}));
  EXPECT_ERROR(invalid_argument, "4 bytes to 8", graph.copy(cell(0), cell(1, 2)));
  EXPECT_ERROR(invalid_argument, "overlap", graph.copy(cell(0, 2), cell(1, 2)));
  EXPECT_ERROR(invalid_argument, "cannot be used on", graph.copy(cell(0), Memory::device(test::other_device(), 4)));
  EXPECT_ERROR(invalid_argument, "was loaded on", Graph{test::other_device()}.launch(nothing, {}));
  EXPECT_EQ(graph.size(), 0);
  EXPECT_WAITS(graph.launch(put, {}, cell(0), 1));
}

TEST_F(GraphTest, DotShowsNodesAndEdges) {
  graph.launch(put, {1, 4}, cell(0, 4), 1);
  graph.copy(cell(0), cell(8));
  graph.call([] {}, {reads(cell(1))});
  EXPECT_EQ(graph.dot(), R"(digraph reprise {
  node [shape=box];
  n0 [label="0: put\n1x1x1 blocks of 4x1x1"];
  n1 [label="1: copy\n4 bytes"];
  n0 -> n1;
  n2 [label="2: callback"];
  n0 -> n2;
}
)");
}

TEST_F(GraphTest, DotKeepsAKernelsNameAsText) {
  auto renamed = std::make_shared<detail::FunctionState>(detail::state_of(nothing));
  renamed->name = R"(f<'"', '\n', &lt>)" + std::string{"\n\xff"};
  graph.launch(Kernel<>{detail::Internal::make<Function>(std::move(renamed))}, {});
  EXPECT_NE(graph.dot().find(R"("0: f<'\"', '\\n', &amp;lt>\\x0a\\xff\n1x1x1)"), std::string::npos) << graph.dot();
}

TEST(Cover, GivesTheFewestBlocks) {
  EXPECT_EQ(cover(0), (Geometry{1, 256}));
  EXPECT_EQ(cover(256), (Geometry{1, 256}));
  EXPECT_EQ(cover(257, 64), (Geometry{5, 64}));
  EXPECT_ERROR(invalid_argument, "too many", cover(SIZE_MAX));
  EXPECT_ERROR(invalid_argument, "at least one thread", cover(1, 0));
}

}  // namespace
}  // namespace reprise
