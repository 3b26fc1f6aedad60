#include "sizes/row_cases.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace reprise::testing {
namespace {

template <class Term>
Numbers each(Numbers values, const Term& term) {
  for (double& value : values) value = term(value);
  return values;
}

double total(const Numbers& x) { return std::accumulate(x.begin(), x.end(), 0.0); }
double mean(const Numbers& x) { return total(x) / static_cast<double>(x.size()); }
Numbers squares(const Numbers& x) {
  return each(x, [](double value) { return value * value; });
}
double norm_1(const Numbers& x) {
  return total(each(x, [](double value) { return std::abs(value); }));
}
double log_sum_exp(const Numbers& x) {
  return std::log(total(each(x, [](double value) { return std::exp(value); })));
}

Numbers log_softmax(const Row& row) {
  return each(row.x, [shift = log_sum_exp(row.x)](double value) { return value - shift; });
}

Numbers softmax(const Row& row) {
  return each(log_softmax(row), [](double value) { return std::exp(value); });
}

template <bool kCentre, bool kResidual>
Numbers norm(const Row& row) {
  Numbers x = row.x;
  if (kResidual) std::ranges::transform(x, row.residual, x.begin(), std::plus{});
  if (kCentre) x = each(x, [centre = mean(x)](double value) { return value - centre; });
  const double deviation = std::sqrt(mean(squares(x)) + 1e-5);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] / deviation * row.scale[i] + (kCentre ? row.bias[i] : 0);
  return x;
}

RowCase reduction(const std::string& op, const std::function<double(const Numbers&)>& formula, double floor = 0) {
  return {op, op, {"x", "last"}, {}, [=](const Row& row) { return Numbers{formula(row.x)}; }, floor};
}

std::vector<RowCase> sums() {
  const std::vector<OnnxAttribute> epsilon{{"epsilon", 1e-5}};
  const auto product = [](const Row& row) {
    return Numbers{std::accumulate(row.factors.begin(), row.factors.end(), 1.0, std::multiplies{})};
  };
  return {
      {"LayerNorm", "LayerNormalization", {"x", "scale", "bias"}, epsilon, norm<true, false>, 1},
      {"RMSNorm", "RMSNormalization", {"x", "scale"}, epsilon, norm<false, false>},
      {"LayerNormOfSum", "LayerNormalization", {"sum", "scale", "bias"}, epsilon, norm<true, true>, 1},
      {"RMSNormOfSum", "RMSNormalization", {"sum", "scale"}, epsilon, norm<false, true>},
      {"SkipLayerNorm",
       "com.microsoft:SkipLayerNormalization",
       {"x", "residual", "scale", "bias"},
       epsilon,
       norm<true, true>,
       1},
      {"SkipRMSNorm",
       "com.microsoft:SkipSimplifiedLayerNormalization",
       {"x", "residual", "scale"},
       epsilon,
       norm<false, true>},
      {"Softmax", "Softmax", {"x"}, {}, softmax},
      {"LogSoftmax", "LogSoftmax", {"x"}, {}, log_softmax, 1},
      reduction("ReduceSum", total),
      reduction("ReduceMean", mean),
      reduction("ReduceL1", norm_1),
      reduction("ReduceL2", [](const Numbers& x) { return std::sqrt(total(squares(x))); }),
      reduction("ReduceSumSquare", [](const Numbers& x) { return total(squares(x)); }),
      reduction("ReduceLogSumExp", log_sum_exp, 1),
      {"ReduceLogSum",
       "ReduceLogSum",
       {"magnitudes", "last"},
       {},
       [](const Row& row) { return Numbers{std::log(norm_1(row.x))}; },
       1},
      {"ReduceProd", "ReduceProd", {"factors", "last"}, {}, product},
  };
}

RowCase position(const std::string& op, double sign) {
  return {op, op, {"x"}, {{"axis", -1}}, [=](const Row& row) {
            const auto found = std::ranges::max_element(row.x, {}, [=](double value) { return sign * value; });
            return Numbers{static_cast<double>(found - row.x.begin())};
          }};
}

}  // namespace

std::vector<RowCase> row_cases(RowFamily family) {
  if (family == RowFamily::sums) return sums();
  if (family == RowFamily::positions) return {position("ArgMax", 1), position("ArgMin", -1)};
  if (family == RowFamily::extremes) {
    return {reduction("ReduceMax", [](const Numbers& x) { return std::ranges::max(x); }),
            reduction("ReduceMin", [](const Numbers& x) { return std::ranges::min(x); })};
  }
  return {{"Softmax", "Softmax", {"columns"}, {{"axis", 0}}, softmax},
          {"ReduceSum", "ReduceSum", {"columns", "first"}, {}, [](const Row& row) { return Numbers{total(row.x)}; }}};
}

}  // namespace reprise::testing
