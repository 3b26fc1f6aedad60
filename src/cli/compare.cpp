#include "cli/compare.hpp"

#include <algorithm>
#include <cmath>

#include "cli/elements.hpp"
#include "core/element_type.hpp"
#include "core/nibbles.hpp"
#include "core/shape.hpp"

namespace reprise::cli {
namespace {

constexpr int kDifferenceDigits = 9;

bool is_close(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected) || std::isinf(actual)) return actual == expected;
  return std::abs(actual - expected) <= tolerance.absolute + tolerance.relative * std::abs(expected);
}

std::vector<std::size_t> wrong_elements(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  std::vector<std::size_t> wrong;
  if (is_float(expected.type()) || is_float8(expected.type())) {
    const std::vector<double> got = as_doubles(actual);
    const std::vector<double> wanted = as_doubles(expected);
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (!is_close(got[i], wanted[i], tolerance)) wrong.push_back(i);
    }
    return wrong;
  }
  const std::size_t width = bytes_of(expected.type());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const auto element = [&](const Tensor& tensor) { return tensor.bytes().subspan(i * width, width); };
    if (!std::ranges::equal(element(actual), element(expected))) wrong.push_back(i);
  }
  return wrong;
}

Shape position_of(std::int64_t index, const Shape& shape) {
  Shape position = dense_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position[axis] = index / position[axis] % shape[axis];
  return position;
}

}  // namespace

std::optional<std::string> difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return fmt::format("got {}, expected {}", type_and_shape(actual.type(), actual.shape()),
                       type_and_shape(expected.type(), expected.shape()));
  }
  const std::vector<std::size_t> wrong = is_nibble(expected.type())
                                             ? wrong_elements(unpacked(actual), unpacked(expected), tolerance)
                                             : wrong_elements(actual, expected, tolerance);
  if (wrong.empty()) return std::nullopt;
  const std::size_t first = wrong.front();
  return fmt::format("{} of {} elements differ; at {} got {}, expected {}", wrong.size(), expected.size(),
                     to_string(position_of(static_cast<std::int64_t>(first), expected.shape())),
                     element_text(actual, first, kDifferenceDigits), element_text(expected, first, kDifferenceDigits));
}

std::string error_summary(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape() || !is_float(expected.type()))
    return difference(actual, expected, {0, 0}).value_or("equal");
  const std::vector<double> got = as_doubles(actual);
  const std::vector<double> wanted = as_doubles(expected);
  double largest = 0;
  double error_squares = 0;
  double got_squares = 0;
  double wanted_squares = 0;
  double products = 0;
  std::size_t not_finite = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (!std::isfinite(got[i]) || !std::isfinite(wanted[i])) {
      not_finite += is_close(got[i], wanted[i], {}) ? 0 : 1;
      continue;
    }
    const double error = got[i] - wanted[i];
    largest = std::max(largest, std::abs(error));
    error_squares += error * error;
    got_squares += got[i] * got[i];
    wanted_squares += wanted[i] * wanted[i];
    products += got[i] * wanted[i];
  }
  if (largest == 0 && not_finite == 0) return "equal";
  std::string text = fmt::format("largest error {:.3g}", largest);
  if (got_squares > 0 && wanted_squares > 0) {
    text += fmt::format(", relative RMS error {:.3g}, cosine {:.6f}", std::sqrt(error_squares / wanted_squares),
                        products / std::sqrt(got_squares * wanted_squares));
  }
  return not_finite == 0 ? text : fmt::format("{}; {} elements differ in being infinite or NaN", text, not_finite);
}

}  // namespace reprise::cli
