// Tensors of more than 2^31 elements, whose positions need 64 bits.
#include <gtest/gtest.h>

#include "reprise/session.hpp"
#include "sizes/sweep.hpp"
#include "support/onnx_writer.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using Integers = std::vector<std::int64_t>;

constexpr std::int64_t kRows = 65600;
constexpr std::int64_t kColumns = 32768;
constexpr std::int64_t kSize = kRows * kColumns;
constexpr std::int64_t kPast32Bits = std::int64_t{1} << 31;
static_assert(kSize > kPast32Bits);
// A prime, so that a position that has lost its upper bits gives another value.
constexpr std::int64_t kPeriod = 251;

/// Of the large tensor "x".
std::int64_t element(std::int64_t row, std::int64_t column) { return (row * kColumns + column) % kPeriod; }

Tensor list(const Integers& values) { return tensor_of<std::int64_t>({std::ssize(values)}, values); }

/// Nodes that lead from x to "y", a uint8 matrix.
struct LargeCase {
  const char* name;
  void (*build)(OnnxGraph& graph);
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t (*formula)(std::int64_t row, std::int64_t column);
  bool computes_all = false;  ///< However few elements of y are needed.
};

void PrintTo(const LargeCase& each, std::ostream* stream) { *stream << each.name; }

void build_product(OnnxGraph& graph, const char* a, const char* b) {
  graph.node("Cast", {a}, {"a"}, {{"to", 10}}).node("Cast", {b}, {"b"}, {{"to", 10}});
  graph.node("MatMul", {"a", "b"}, {"product"}).node("Cast", {"product"}, {"y"}, {{"to", 2}});
}

Tensor selector(std::int64_t rows, std::int64_t columns) {
  Tensor tensor{uint8, {rows, columns}};
  for (std::int64_t column = 0; column < columns; ++column)
    tensor.mutable_values<std::uint8_t>()[(rows - 1 - column % 8) * columns + column] = 1;
  return tensor;
}

const LargeCase kCases[] = {
    {"map", [](OnnxGraph& graph) { graph.node("BitwiseNot", {"x"}, {"y"}); }, kRows, kColumns,
     [](std::int64_t row, std::int64_t column) { return 255 - element(row, column); }},
    {"transpose", [](OnnxGraph& graph) { graph.node("Transpose", {"x"}, {"y"}); }, kColumns, kRows,
     [](std::int64_t column, std::int64_t row) { return element(row, column); }},
    {"gather",
     [](OnnxGraph& graph) {
       graph.initializer("end", tensor_of<std::int64_t>({}, {kRows})).node("Range", {"zero", "end", "one"}, {"rows"});
       graph.node("Sub", {"rows", "one"}, {"previous"}).node("Gather", {"x", "previous"}, {"y"});
     },
     kRows, kColumns, [](std::int64_t row, std::int64_t column) { return element((row + kRows - 1) % kRows, column); }},
    {"concat",
     [](OnnxGraph& graph) {
       graph.initializer("bounds", list({3, kColumns - 3}));
       graph.node("Split", {"x", "bounds"}, {"head", "tail"}, {{"axis", 1}});
       graph.node("Concat", {"tail", "head"}, {"y"}, {{"axis", 1}});
     },
     kRows, kColumns, [](std::int64_t row, std::int64_t column) { return element(row, (column + 3) % kColumns); }},
    {"pad",
     [](OnnxGraph& graph) {
       graph.initializer("pads", list({1, 8, 0, 0})).node("Pad", {"x", "pads"}, {"y"});
     },
     kRows + 1, kColumns + 8,
     [](std::int64_t row, std::int64_t column) { return row < 1 || column < 8 ? 0 : element(row - 1, column - 8); }},
    {"sum_of_each_row",
     [](OnnxGraph& graph) {
       graph.node("Cast", {"x"}, {"wide"}, {{"to", 6}}).initializer("axis", list({1}));
       graph.node("ReduceSum", {"wide", "axis"}, {"sums"}).node("Cast", {"sums"}, {"y"}, {{"to", 2}});
     },
     kRows, 1,
     [](std::int64_t row, std::int64_t) {
       std::int64_t sum = kColumns / kPeriod * (kPeriod * (kPeriod - 1) / 2);
       for (std::int64_t column = 0; column < kColumns % kPeriod; ++column) sum += element(row, column);
       return sum % 256;
     },
     true},
    {"sum_of_all",
     [](OnnxGraph& graph) {
       graph.node("Cast", {"x"}, {"wide"}, {{"to", 7}}).node("ReduceSum", {"wide"}, {"sum"});
       graph.initializer("prime", list({241})).node("Mod", {"sum", "prime"}, {"rest"});
       graph.node("Cast", {"rest"}, {"y"}, {{"to", 2}});
     },
     1, 1,
     [](std::int64_t, std::int64_t) {
       constexpr std::int64_t kRest = kSize % kPeriod;
       return (kSize / kPeriod * (kPeriod * (kPeriod - 1) / 2) + kRest * (kRest - 1) / 2) % 241;
     },
     true},
    {"product_of_a_large_operand",
     [](OnnxGraph& graph) { build_product(graph.initializer("picks", selector(kColumns, 8)), "x", "picks"); }, kRows, 8,
     [](std::int64_t row, std::int64_t column) { return element(row, kColumns - 1 - column); }, true},
    {"large_product",
     [](OnnxGraph& graph) {
       graph.initializer("bounds", list({8, kColumns - 8})).initializer("picks", selector(8, kColumns));
       build_product(graph.node("Split", {"x", "bounds"}, {"head", "tail"}, {{"axis", 1}}), "head", "picks");
     },
     kRows, kColumns, [](std::int64_t row, std::int64_t column) { return element(row, 7 - column % 8); }, true},
};

class Large : public ::testing::TestWithParam<LargeCase> {
 protected:
  Large() {
    graph.initializer("zero", tensor_of<std::int64_t>({}, {0})).initializer("one", tensor_of<std::int64_t>({}, {1}));
  }

  /// Positions in y: spread all over it, at its end, and around 2^31.
  static Integers probes() {
    const std::int64_t size = GetParam().rows * GetParam().columns;
    Integers positions;
    for (std::int64_t i = 0; i < 4000; ++i)
      positions.insert(positions.end(), {i * (size - 1) / 3999, size - 1 - i % size, (kPast32Bits - 2000 + i) % size});
    return positions;
  }

  static std::int64_t expected_at(std::int64_t position) {
    return GetParam().formula(position / GetParam().columns, position % GetParam().columns);
  }

  OnnxGraph graph;
};

// Here x is computed where it is read, and only the probed elements of y come back, so this takes little memory.
TEST_P(Large, Computed) {
  if (GetParam().computes_all && !is_full_sweep()) GTEST_SKIP() << "REPRISE_TEST_SWEEP is not set";
  Integers starts(kRows);
  for (std::int64_t row = 0; row < kRows; ++row) starts[row] = element(row, 0);
  graph.input("starts", int64, {kRows, 1}).input("probes", int64, {"count"});
  graph.initializer("width", tensor_of<std::int64_t>({}, {kColumns}))
      .node("Range", {"zero", "width", "one"}, {"steps"});
  graph.node("Add", {"starts", "steps"}, {"counts"}).node("Cast", {"counts"}, {"narrow"}, {{"to", 6}});
  graph.initializer("period", tensor_of<std::int32_t>({}, {kPeriod}));
  graph.node("Mod", {"narrow", "period"}, {"rests"}, {{"fmod", 1}}).node("Cast", {"rests"}, {"x"}, {{"to", 2}});
  GetParam().build(graph);
  graph.initializer("flat", list({-1})).node("Reshape", {"y", "flat"}, {"all"});
  graph.node("Gather", {"all", "probes"}, {"probed"}).output("probed", uint8);

  const Integers positions = probes();
  Session session{Model::from_bytes(sweep_device(), graph.model())};
  const Tensors results = session.run({{"starts", tensor_of(Shape{kRows, 1}, starts)}, {"probes", list(positions)}});
  for (std::size_t i = 0; i < positions.size(); ++i)
    ASSERT_EQ(results.at("probed").values<std::uint8_t>()[i], expected_at(positions[i])) << "at " << positions[i];
}

TEST_P(Large, Stored) {
  if (!is_full_sweep()) GTEST_SKIP() << "REPRISE_TEST_SWEEP is not set";
  GetParam().build(graph.input("x", uint8, {kRows, kColumns}));
  Session session{Model::from_bytes(sweep_device(), graph.output("y", uint8).model())};
  Plan plan = session.prepare();
  std::uint8_t* const x = plan.input<std::uint8_t>("x").data();
  for (std::int64_t i = 0; i < kPeriod; ++i) x[i] = static_cast<std::uint8_t>(i);
  for (std::int64_t done = kPeriod; done < kSize; done *= 2) std::copy_n(x, std::min(done, kSize - done), x + done);
  const std::span<const std::uint8_t> y = plan.output<std::uint8_t>("y");
  ASSERT_EQ(std::ssize(y), GetParam().rows * GetParam().columns);
  const Integers positions = probes();
  for (const std::int64_t at : positions)
    const_cast<std::uint8_t&>(y[at]) = static_cast<std::uint8_t>(~expected_at(at));

  plan.replay(Stream{sweep_device()}).wait();
  for (const std::int64_t at : positions) ASSERT_EQ(y[at], expected_at(at)) << "at " << at;
}

INSTANTIATE_TEST_SUITE_P(Each, Large, ::testing::ValuesIn(kCases), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace reprise::testing
