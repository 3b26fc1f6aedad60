#include <algorithm>
#include <numeric>

#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

using Bytes = std::vector<unsigned char>;

class Transfers : public test::GraphFixture {
 protected:
  Transfers() {
    for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = static_cast<unsigned char>(at * 7 + at / 251);
    expected.assign(bytes.begin(), bytes.end());
  }

  Memory from(std::size_t offset) const { return bytes.slice(offset, bytes.size() - offset); }

  void expect_result() {
    std::exchange(graph, Graph{device}).instantiate().replay(stream).wait();
    EXPECT_EQ(Bytes(bytes.begin(), bytes.end()), expected);
  }

  const Pinned<unsigned char> bytes{device, 16384};
  Bytes expected;
};

TEST_F(Transfers, APitchedCopyMovesItsBoxAndNothingElse) {
  for (const std::size_t word : {1, 4, 16}) {
    for (const auto& [width, rows, slices] : {Extent{1, 9, 1}, Extent{3, 4, 5}, Extent{2, 1, 3}, Extent{0, 2, 2}}) {
      const std::size_t target = 8192 + word;
      graph.copy({from(word), 5 * word, 47 * word}, {from(target), 3 * word, 29 * word}, {width * word, rows, slices});
      for (std::size_t row = 0; row < rows * slices; ++row) {
        std::copy_n(&expected[word * (1 + row / rows * 47 + row % rows * 5)], width * word,
                    &expected[target + word * (row / rows * 29 + row % rows * 3)]);
      }
      EXPECT_EQ(graph.size(), 1);
      expect_result();
    }
  }
}

TEST_F(Transfers, OneColumnOfAMatrixGoesToAnother) {
  graph.copy({from(0), 16}, {from(12), 16}, {4, 1024});
  for (std::size_t row = 0; row < 1024; ++row) std::copy_n(&expected[16 * row], 4, &expected[16 * row + 12]);
  expect_result();
}

TEST_F(Transfers, AWrongPitchedCopyIsRefused) {
  EXPECT_ERROR(invalid_argument, "rows that overlap", graph.copy({from(0), 16}, {from(13), 16}, {4, 2}));
  EXPECT_ERROR(invalid_argument, "a row of 4 bytes does not fit a pitch of 3",
               graph.copy({from(0), 3}, {from(99), 4}, {4, 2}));
  EXPECT_ERROR(invalid_argument, "a slice of 12 bytes", graph.copy({from(0), 8}, {from(99), 8, 16}, {4, 2, 2}));
  EXPECT_ERROR(invalid_argument, "do not lie within", graph.copy({from(0), 16}, {from(13), 16}, {4, 1024}));
  EXPECT_ERROR(invalid_argument, "more than can be addressed",
               graph.copy({from(0), SIZE_MAX / 2}, {from(9), 4}, {4, 4}));
  graph.copy({bytes.slice(0, 64), 16}, {bytes.slice(64, 64), 16}, {4, 4});
  Executable executable = graph.instantiate();
  EXPECT_ERROR(invalid_argument, "rows that overlap", executable.rebind(bytes.slice(64, 64), bytes.slice(2, 64)));
  EXPECT_NO_THROW(executable.rebind(bytes.slice(64, 64), bytes.slice(4, 64)));
}

TEST_F(Transfers, ASwapExchangesContents) {
  for (const std::size_t word : {1, 4, 16}) {
    graph.swap(bytes.slice(word, 301 * word), bytes.slice(8192, 301 * word));
    std::swap_ranges(&expected[word], &expected[302 * word], &expected[8192]);
    expect_result();
  }
  EXPECT_ERROR(invalid_argument, "overlap", graph.swap(cell(0, 2), cell(1, 2)));
  EXPECT_ERROR(invalid_argument, "cannot swap 8 bytes with 4", graph.swap(cell(0, 2), cell(3)));
}

TEST_F(Transfers, AnExecutableSwapsTwoBuffersWithoutCopying) {
  cells[0] = 1;
  graph.launch(mix, {}, cell(0), cell(1), 0);
  Executable executable = graph.instantiate();
  for (int run = 0; run < 3; ++run) {
    executable.replay(stream);
    executable.swap(cell(0), cell(1));
  }
  stream.wait();
  EXPECT_EQ(first_cells(2), (std::vector<unsigned>{32, 63}));
  EXPECT_ERROR(invalid_argument, "overlap", executable.swap(cell(0, 2), cell(1, 2)));
  EXPECT_ERROR(invalid_argument, "no node", executable.swap(cell(5), cell(6)));
}

TEST_F(Transfers, AFillRepeatsAValueOfAnySizeAtAnyAddress) {
  for (const std::size_t size : {1, 2, 3, 4, 8, 12, 17, 256}) {
    for (const auto& [offset, count] : {std::pair{16, 16}, {4, 7}, {3, 5}}) {
      Bytes value(size);
      std::iota(value.begin(), value.end(), offset);
      graph.fill_bytes(bytes.slice(offset, size * count), std::as_bytes(std::span{value}));
      for (std::size_t at = 0; at < size * count; ++at) expected[offset + at] = value[at % size];
      expect_result();
    }
  }
}

TEST_F(Transfers, ATypedFillConvertsItsValueOrRefusesIt) {
  const Pinned<float> floats{device, 5};
  graph.fill(floats, 2);
  graph.fill(cell(0, 2), 70'000);
  graph.fill(cell(2), std::byte{1});
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(std::ranges::count(floats, 2.0F), 5);
  EXPECT_EQ(first_cells(4), (std::vector<unsigned>{70'000, 70'000, 0x01010101, 0}));
  EXPECT_ERROR(invalid_argument, "does not fit", graph.fill(cell(0), -1));
  EXPECT_ERROR(invalid_argument, "cannot fill 4 bytes", graph.fill_bytes(cell(0), std::vector<std::byte>(3)));
  EXPECT_ERROR(invalid_argument, "1 to 256 bytes", graph.fill_bytes(cells, std::vector<std::byte>(512)));
}

}  // namespace
}  // namespace reprise
