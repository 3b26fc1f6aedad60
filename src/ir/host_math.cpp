// Every element type is converted to one of four wide types, computed, and converted back. That keeps the number of
// template instantiations small.
#include "ir/host_math.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "core/element_type.hpp"

namespace reprise::ir::host {
namespace {

template <class T>
constexpr bool kIsHalf = std::is_class_v<T>;

template <class T>
using Wide =
    std::conditional_t<std::is_integral_v<T>, std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>,
                       std::conditional_t<kIsHalf<T>, float, T>>;

template <class To, class From>
To convert(From value) {
  if constexpr (kIsHalf<To>) {
    return To{static_cast<float>(value)};
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Range = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Range::max())) return Range::max();
    return value <= static_cast<From>(Range::lowest()) ? Range::lowest() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class To, class From>
Tensor convert_all(const Tensor& x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else {
    Tensor result{element_type_of<To>(), x.shape()};
    To* to = result.mutable_values<To>().data();
    for (const From value : x.values<From>()) *to++ = convert<To>(value);
    return result;
  }
}

Tensor widen(const Tensor& x) {
  return visit_type(x.type(), [&]<class T>(std::type_identity<T>) { return convert_all<Wide<T>, T>(x); });
}

/// Calls `visitor(T{})` with the C++ type of a widened tensor.
template <class Visitor>
Tensor visit_wide(const Tensor& x, const Visitor& visitor) {
  switch (x.type()) {
    case ElementType::float32: return visitor(float{});
    case ElementType::float64: return visitor(double{});
    case ElementType::int64: return visitor(std::int64_t{});
    default: return visitor(std::uint64_t{});
  }
}

template <class T>
using Scalar = T (*)(T, T);

/// Unary functions ignore their second argument. Comparisons return 0 or 1.
template <class T>
Scalar<T> common_function(Function function) {
  switch (function) {
    case Function::equal: return [](T a, T b) -> T { return a == b; };
    case Function::less: return [](T a, T b) -> T { return a < b; };
    case Function::less_equal: return [](T a, T b) -> T { return a <= b; };
    default: fail(ErrorCode::internal, "{} does not take {}", name_of(function), name_of(element_type_of<T>()));
  }
}

// These are computed in double, because in float they lose accuracy in the tails.
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double gelu_tanh(double x) {
  return x * sigmoid(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * x * (1 + 0.044715 * x * x));
}

template <std::floating_point T>
Scalar<T> function_on(Function function) {
  switch (function) {
    case Function::neg: return [](T a, T) { return -a; };
    case Function::abs: return [](T a, T) { return std::fabs(a); };
    case Function::sign: return [](T a, T) -> T { return std::isnan(a) ? a : (a > 0) - (a < 0); };
    case Function::floor: return [](T a, T) { return std::floor(a); };
    case Function::ceil: return [](T a, T) { return std::ceil(a); };
    case Function::round: return [](T a, T) { return std::nearbyint(a); };
    case Function::sqrt: return [](T a, T) { return std::sqrt(a); };
    case Function::pow_half: return [](T a, T) { return std::isinf(a) ? std::fabs(a) : std::fabs(std::sqrt(a)); };
    case Function::exp: return [](T a, T) { return std::exp(a); };
    case Function::expm1: return [](T a, T) { return std::expm1(a); };
    case Function::log: return [](T a, T) { return std::log(a); };
    case Function::log1p: return [](T a, T) { return std::log1p(a); };
    case Function::erf: return [](T a, T) { return std::erf(a); };
    case Function::sigmoid: return [](T a, T) -> T { return sigmoid(a); };
    case Function::softplus: return [](T a, T) -> T { return softplus(a); };
    case Function::mish: return [](T a, T) -> T { return a * std::tanh(softplus(a)); };
    case Function::gelu: return [](T a, T) -> T { return 0.5 * a * std::erfc(-a / std::numbers::sqrt2); };
    case Function::gelu_tanh: return [](T a, T) -> T { return gelu_tanh(a); };
    case Function::swish: return [](T a, T b) -> T { return a * sigmoid(double{a} * b); };
    case Function::sin: return [](T a, T) { return std::sin(a); };
    case Function::cos: return [](T a, T) { return std::cos(a); };
    case Function::tan: return [](T a, T) { return std::tan(a); };
    case Function::asin: return [](T a, T) { return std::asin(a); };
    case Function::acos: return [](T a, T) { return std::acos(a); };
    case Function::atan: return [](T a, T) { return std::atan(a); };
    case Function::sinh: return [](T a, T) { return std::sinh(a); };
    case Function::cosh: return [](T a, T) { return std::cosh(a); };
    case Function::tanh: return [](T a, T) { return std::tanh(a); };
    case Function::asinh: return [](T a, T) { return std::asinh(a); };
    case Function::acosh: return [](T a, T) { return std::acosh(a); };
    case Function::atanh: return [](T a, T) { return std::atanh(a); };
    case Function::is_nan: return [](T a, T) -> T { return std::isnan(a); };
    case Function::add: return [](T a, T b) { return a + b; };
    case Function::sub: return [](T a, T b) { return a - b; };
    case Function::mul:
    case Function::fused_mul: return [](T a, T b) { return a * b; };
    case Function::atan2: return [](T a, T b) { return std::atan2(a, b); };
    case Function::div: return [](T a, T b) { return a / b; };
    case Function::rem: return [](T a, T b) { return std::fmod(a, b); };
    case Function::pow: return [](T a, T b) { return std::pow(a, b); };
    case Function::min: return [](T a, T b) { return std::isnan(a) || a < b ? a : b; };
    case Function::max: return [](T a, T b) { return std::isnan(a) || a > b ? a : b; };
    default: return common_function<T>(function);
  }
}

/// Integer arithmetic is done unsigned, so that overflow wraps instead of being undefined.
constexpr std::uint64_t bits(std::integral auto value) { return static_cast<std::uint64_t>(value); }

template <class T>
constexpr bool is_minus_one(T value) {
  return std::cmp_equal(value, -1);
}

template <class T>
T integer_power(T base, T exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && !is_minus_one(base)) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t factor = bits(base), rest = bits(exponent); rest != 0; rest >>= 1, factor *= factor) {
    if ((rest & 1) != 0) result *= factor;
  }
  return static_cast<T>(result);
}

template <std::integral T>
Scalar<T> function_on(Function function) {
  switch (function) {
    case Function::neg: return [](T a, T) -> T { return -bits(a); };
    case Function::abs: return [](T a, T) -> T { return std::cmp_less(a, 0) ? -bits(a) : bits(a); };
    case Function::sign: return [](T a, T) -> T { return (a > 0) - std::cmp_less(a, 0); };
    case Function::bit_not: return [](T a, T) { return ~a; };
    case Function::add: return [](T a, T b) -> T { return bits(a) + bits(b); };
    case Function::sub: return [](T a, T b) -> T { return bits(a) - bits(b); };
    case Function::mul: return [](T a, T b) -> T { return bits(a) * bits(b); };
    case Function::div: return [](T a, T b) -> T { return b == 0 ? 0 : is_minus_one(b) ? -bits(a) : bits(a / b); };
    case Function::rem: return [](T a, T b) -> T { return b == 0 || is_minus_one(b) ? 0 : a % b; };
    case Function::pow: return integer_power<T>;
    case Function::min: return [](T a, T b) { return std::min(a, b); };
    case Function::max: return [](T a, T b) { return std::max(a, b); };
    case Function::bit_and: return [](T a, T b) { return a & b; };
    case Function::bit_or: return [](T a, T b) { return a | b; };
    case Function::bit_xor: return [](T a, T b) { return a ^ b; };
    case Function::shift_left: return [](T a, T b) -> T { return bits(b) < 64 ? bits(a) << b : 0; };
    case Function::shift_right: return [](T a, T b) -> T { return bits(b) < 64 ? bits(a) >> b : 0; };
    default: return common_function<T>(function);
  }
}

template <class Sum, class T>
Sum dot(const T* a, const T* b, std::int64_t length) {
  const auto product = [&](std::int64_t k) { return static_cast<Sum>(a[k]) * static_cast<Sum>(b[k]); };
  Sum sum = 0;
  std::int64_t k = 0;
  // Four products at a time shorten the chain of dependent additions.
  for (; k + 4 <= length; k += 4) sum += (product(k) + product(k + 1)) + (product(k + 2) + product(k + 3));
  for (; k < length; ++k) sum += product(k);
  return sum;
}

template <class Result, class Sum, class T>
Tensor dot_products(ElementType type, const Tensor& a, const Tensor& b) {
  const auto [batch, rows, columns, length] = std::tuple{a.shape()[0], a.shape()[1], b.shape()[1], a.shape()[2]};
  Tensor result{type, {batch, rows, columns}};
  Result* to = result.mutable_values<Result>().data();
  for (std::int64_t row = 0; row < batch * rows; ++row) {
    const T* const x = a.values<T>().data() + row * length;
    const T* const y = b.values<T>().data() + row / rows * columns * length;
    for (std::int64_t column = 0; column < columns; ++column)
      *to++ = static_cast<Result>(dot<Sum>(x, y + column * length, length));
  }
  return result;
}

}  // namespace

Tensor cast(const Tensor& x, ElementType type) {
  if (x.type() == type) return x;
  const Tensor wide = widen(x);
  return visit_wide(wide, [&]<class From>(From) {
    return visit_type(type, [&]<class To>(std::type_identity<To>) { return convert_all<To, From>(wide); });
  });
}

Tensor map(const Node& node, const std::vector<Tensor>& operands) {
  const Tensor first = widen(operands[0]);
  Tensor second = operands.size() > 1 ? widen(operands[1]) : first;
  Function function = node.function;
  if (function == Function::bit_not && node.type == ElementType::boolean) {
    function = Function::equal;
    second = Tensor{first.type(), first.shape()};
  }
  return visit_wide(first, [&]<class T>(T) {
    Tensor result{first.type(), fixed(node.shape)};
    std::ranges::transform(first.values<T>(), second.values<T>(), result.mutable_values<T>().data(),
                           function_on<T>(function));
    return cast(result, node.type);
  });
}

Tensor reduce(const Node& node, const Tensor& x) {
  const Tensor wide = is_float(x.type()) ? cast(x, ElementType::float64) : widen(x);
  const std::int64_t length = x.shape().back();
  return visit_wide(wide, [&]<class T>(T) {
    Tensor result{wide.type(), fixed(node.shape)};
    const Scalar<T> function = function_on<T>(node.function);
    const T* row = wide.values<T>().data();
    for (T& folded : result.mutable_values<T>()) {
      folded = row[0];
      for (std::int64_t i = 1; i < length; ++i) folded = function(folded, row[i]);
      row += length;
    }
    return cast(result, node.type);
  });
}

Tensor contract(const Node& node, const Tensor& a, const Tensor& b) {
  if (a.type() == ElementType::int8) return dot_products<std::int32_t, std::uint32_t, std::int8_t>(node.type, a, b);
  const Tensor left = widen(a);
  const Tensor right = widen(b);
  return visit_wide(left, [&]<class T>(T) {
    using Sum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
    const Tensor result = dot_products<T, Sum, T>(left.type(), left, right);
    return cast(result, node.type);
  });
}

}  // namespace reprise::ir::host
