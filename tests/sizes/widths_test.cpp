// Norms, softmaxes and reductions at every width, so that no launch geometry has a hole.
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "core/element_type.hpp"
#include "reprise/session.hpp"
#include "sizes/row_cases.hpp"
#include "sizes/sweep.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using Widths = std::set<std::int64_t>;

constexpr std::int64_t kRows = 5;

/// Multiples of 1/8, whose sums are exact. The ends of rows stand out, so that even bfloat16 shows one that is left
/// out.
std::vector<Row> rows_of(std::int64_t width) {
  std::minstd_rand generator{static_cast<unsigned>(width)};
  const auto eighths = [&](int low, int high) {
    Numbers values(width);
    for (double& value : values) value = (low + static_cast<int>(generator() % (high - low + 1))) / 8.0;
    return values;
  };
  std::vector<Row> rows(kRows, {.scale = eighths(4, 12), .bias = eighths(-8, 8)});
  const std::int64_t marked[kRows] = {width - 1, width - 1, 0, width / 2, width * 7 / 8};
  for (std::int64_t i = 0; i < kRows; ++i) {
    Row& row = rows[i];
    row.x = eighths(-8, 7);
    row.residual = eighths(-8, 8);
    for (const double value : row.x) row.factors.push_back(value < 0 ? -1 : 1);
    row.x[marked[i]] = i % 2 == 0 ? 12 : -12;
    row.factors[marked[i]] = 3;
  }
  return rows;
}

Tensor tensor_in(ElementType type, const Shape& shape, const std::function<double(std::int64_t)>& element) {
  Tensor tensor{type, shape};
  const auto fill = [&]<class T>(std::type_identity<T>) {
    std::int64_t at = 0;
    for (T& value : tensor.mutable_values<T>()) value = T{static_cast<float>(element(at++))};
  };
  if (type == float32) fill(std::type_identity<float>{});
  if (type == float16) fill(std::type_identity<Float16>{});
  if (type == bfloat16) fill(std::type_identity<BFloat16>{});
  return tensor;
}

template <class T>
Numbers numbers_as(const Tensor& tensor) {
  Numbers numbers;
  for (const T value : tensor.values<T>()) numbers.push_back(static_cast<float>(value));
  return numbers;
}

Numbers numbers_in(const Tensor& tensor) {
  if (tensor.type() == float16) return numbers_as<Float16>(tensor);
  if (tensor.type() == bfloat16) return numbers_as<BFloat16>(tensor);
  return tensor.type() == int64 ? numbers_as<std::int64_t>(tensor) : numbers_as<float>(tensor);
}

/// Half a unit for the store, and what float32 loses along a row.
double tolerance_for(ElementType type, std::int64_t width) {
  if (type == int64) return 0;
  return (type == float16 ? 0x1p-11 : type == bfloat16 ? 0x1p-8 : 0) + 1e-5 + 2e-9 * static_cast<double>(width);
}

class RowModel {
 public:
  RowModel(RowFamily family, ElementType type)
      : family_{family}, type_{type}, cases_{row_cases(family)}, session_{load()} {}

  void check(std::int64_t width) {
    const std::vector<Row> rows = rows_of(width);
    Plan plan = session_.prepare({}, inputs_of(rows, width));
    // NaN in each float type, and no position.
    for (const RowCase& each : cases_) {
      const std::span<const std::byte> output = plan.output<std::byte>(each.name);
      std::fill_n(const_cast<std::byte*>(output.data()), output.size(), std::byte{0xff});
    }
    plan.replay(stream_).wait();
    for (const RowCase& each : cases_) compare(each, plan.output_tensor(each.name), rows, width);
  }

 private:
  Model load() const {
    OnnxGraph graph;
    for (const char* name : {"x", "residual", "factors"}) graph.input(name, type_, {kRows, "width"});
    graph.input("columns", type_, {"width", kRows}).input("scale", type_, {"width"}).input("bias", type_, {"width"});
    graph.initializer("first", tensor_of<std::int64_t>({1}, {0}))
        .initializer("last", tensor_of<std::int64_t>({1}, {1}));
    graph.node("Add", {"x", "residual"}, {"sum"}).node("Abs", {"x"}, {"magnitudes"});
    for (const RowCase& each : cases_) {
      graph.node_of(each.op, each.inputs, {each.name}, each.attributes);
      graph.output(each.name, family_ == RowFamily::positions ? int64 : type_);
    }
    return Model::from_bytes(sweep_device(), graph.model(23));
  }

  Tensors inputs_of(const std::vector<Row>& rows, std::int64_t width) const {
    const auto matrix = [&](Numbers Row::*member, const Shape& shape) {
      return tensor_in(type_, shape, [&](std::int64_t at) { return (rows[at / width].*member)[at % width]; });
    };
    return {
        {"x", matrix(&Row::x, {kRows, width})},
        {"residual", matrix(&Row::residual, {kRows, width})},
        {"factors", matrix(&Row::factors, {kRows, width})},
        {"scale", matrix(&Row::scale, {width})},
        {"bias", matrix(&Row::bias, {width})},
        {"columns", tensor_in(type_, {width, kRows}, [&](std::int64_t at) { return rows[at % kRows].x[at / kRows]; })}};
  }

  void compare(const RowCase& each, const Tensor& result, const std::vector<Row>& rows, std::int64_t width) const {
    const Numbers actual = numbers_in(result);
    const double tolerance = tolerance_for(result.type(), width);
    const double subnormal = result.type() == float16 ? 0x1p-25 : 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const Numbers expected = each.formula(rows[row]);
      ASSERT_EQ(actual.size(), rows.size() * expected.size()) << each.name << " at width " << width;
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const double got = actual[family_ == RowFamily::columns ? i * rows.size() + row : row * expected.size() + i];
        if (got == expected[i]) continue;
        ASSERT_NEAR(got, expected[i], tolerance * (std::abs(expected[i]) + each.floor) + subnormal)
            << each.name << " at width " << width << ", row " << row << ", column " << i;
      }
    }
  }

  RowFamily family_;
  ElementType type_;
  std::vector<RowCase> cases_;
  Session session_;
  Stream stream_{sweep_device()};
};

/// A team of threads doubles, or a thread starts to loop, where a row's runs of 1, 2, 4 or 8 lanes pass a power of two.
/// So these lie on both sides of each change of geometry, for each number of lanes.
Widths around_powers_of_two() {
  Widths widths;
  for (std::int64_t power = 1; power <= 65536; power *= 2) {
    for (const std::int64_t step : {-4, -2, -1, 0, 1, 2, 4, 8}) widths.insert(std::max<std::int64_t>(power + step, 1));
  }
  return widths;
}

using WidthsOf = ::testing::TestWithParam<std::tuple<RowFamily, ElementType>>;

// A model's first plan has its width baked in, and later ones take it as an argument.
TEST_P(WidthsOf, OneModel) {
  const auto [family, type] = GetParam();
  if (family != RowFamily::sums && type != float32 && !is_full_sweep()) GTEST_SKIP() << "REPRISE_TEST_SWEEP is not set";
  RowModel model{family, type};
  model.check(type == float32 ? 65 : type == float16 ? 80 : 128);
  Widths widths = family == RowFamily::sums ? Widths{67, 101, 127} : Widths{};
  if (type == float32) widths.insert(1025);
  if (is_full_sweep()) {
    widths = around_powers_of_two();
    for (std::int64_t width = 1; width <= 1100; ++width) widths.insert(width);
  }
  for (const std::int64_t width : widths) model.check(width);
}

const auto kFamilies =
    ::testing::Values(RowFamily::sums, RowFamily::extremes, RowFamily::positions, RowFamily::columns);
const auto kTypes = ::testing::Values(float32, float16, bfloat16);

template <class Parameters>
std::string name_for(const ::testing::TestParamInfo<Parameters>& info) {
  const std::string families[] = {"sums", "extremes", "positions", "columns"};
  return families[static_cast<int>(std::get<0>(info.param))] + "_" + std::string{name_of(std::get<1>(info.param))} +
         "_" + std::to_string(info.index);
}

INSTANTIATE_TEST_SUITE_P(Each, WidthsOf, ::testing::Combine(kFamilies, kTypes), name_for<WidthsOf::ParamType>);

// In slices, which GoogleTest can deal out to several processes.
constexpr int kSlices = 8;
using BakedWidths = ::testing::TestWithParam<std::tuple<RowFamily, ElementType, int>>;

TEST_P(BakedWidths, EachInANewModel) {
  if (!is_full_sweep()) GTEST_SKIP() << "REPRISE_TEST_SWEEP is not set";
  const auto [family, type, slice] = GetParam();
  Widths widths = around_powers_of_two();
  widths.insert({65, 80, 128});
  int count = 0;
  for (const std::int64_t width : widths) {
    if (count++ % kSlices == slice) RowModel{family, type}.check(width);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, BakedWidths, ::testing::Combine(kFamilies, kTypes, ::testing::Range(0, kSlices)),
                         name_for<BakedWidths::ParamType>);

}  // namespace
}  // namespace reprise::testing
