#include "cli/elements.hpp"

#include "core/element_type.hpp"
#include "core/float8.hpp"
#include "core/nibbles.hpp"
#include "core/shape.hpp"

namespace reprise::cli {
namespace {

/// A bool is read as its byte, which in a poisoned output is neither 0 nor 1.
template <class T>
auto number_at(const Tensor& tensor, std::size_t index) {
  if constexpr (std::is_same_v<T, bool>) {
    return std::to_integer<int>(tensor.bytes()[index]);
  } else if constexpr (std::is_class_v<T>) {
    return static_cast<float>(tensor.values<T>()[index]);
  } else {
    return tensor.values<T>()[index];
  }
}

float float8_at(const Tensor& tensor, std::size_t index) {
  return Float8Format{tensor.type()}.value_of(std::to_integer<std::uint8_t>(tensor.bytes()[index]));
}

}  // namespace

std::vector<double> as_doubles(const Tensor& tensor) {
  if (is_nibble(tensor.type())) return as_doubles(unpacked(tensor));
  std::vector<double> values(tensor.size());
  if (is_float8(tensor.type())) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = float8_at(tensor, i);
    return values;
  }
  visit_type(tensor.type(), [&]<class T>(std::type_identity<T>) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(number_at<T>(tensor, i));
  });
  return values;
}

std::string element_text(const Tensor& tensor, std::size_t index, int digits) {
  if (is_nibble(tensor.type())) return std::to_string(nibble_at(tensor, index));
  if (is_float8(tensor.type())) return fmt::format("{:.{}g}", float8_at(tensor, index), digits);
  return visit_type(tensor.type(), [&]<class T>(std::type_identity<T>) {
    const auto number = number_at<T>(tensor, index);
    if constexpr (std::is_integral_v<T>) {
      return std::to_string(number);
    } else {
      return fmt::format("{:.{}g}", number, digits);
    }
  });
}

std::string type_and_shape(ElementType type, const Shape& shape) {
  return fmt::format("{} {}", name_of(type), to_string(shape));
}

}  // namespace reprise::cli
