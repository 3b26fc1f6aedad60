#include "runtime/tuning/agreement.hpp"

#include <algorithm>
#include <cmath>

#include "core/element_type.hpp"

namespace reprise::runtime {
namespace {

template <class T>
double number(T value) {
  if constexpr (std::is_class_v<T>) {
    return static_cast<float>(value);
  } else {
    return static_cast<double>(value);
  }
}

}  // namespace

bool agree(const Tensor& actual, const Tensor& expected, int significant_bits) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) return false;
  if (std::ranges::equal(actual.bytes(), expected.bytes())) return true;
  if (!is_float(actual.type())) return false;
  // A deep model accumulates many rounding errors.
  const double tolerance = std::max(std::ldexp(16.0, -significant_bits), 1e-4);
  return visit_type(actual.type(), [&]<class T>(std::type_identity<T>) {
    const std::span<const T> ours = actual.values<T>();
    const std::span<const T> theirs = expected.values<T>();
    double error = 0;
    double norm = 0;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const double a = number(ours[i]);
      const double b = number(theirs[i]);
      if (std::isfinite(a) && std::isfinite(b)) {
        error += (a - b) * (a - b);
        norm += b * b;
      } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
        return false;
      }
    }
    return error <= tolerance * tolerance * norm;
  });
}

}  // namespace reprise::runtime
