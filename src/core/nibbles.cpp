#include "core/nibbles.hpp"

#include <memory>

#include "core/element_type.hpp"

namespace reprise {

int nibble_at(const Tensor& tensor, std::size_t index) {
  const int bits = std::to_integer<int>(tensor.bytes()[index / 2] >> index % 2 * 4) & 15;
  return tensor.type() == ElementType::int4 ? (bits ^ 8) - 8 : bits;
}

Tensor unpacked(const Tensor& tensor) {
  if (!is_nibble(tensor.type())) return stored_form(tensor);
  Tensor result{unpacked_type(tensor.type()), tensor.shape()};
  const std::span<std::byte> bytes = result.mutable_bytes();
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(nibble_at(tensor, i));
  return result;
}

Tensor packed(const Tensor& tensor, ElementType type) {
  if (is_float8(type)) return {type, tensor.shape(), tensor.bytes(), std::make_shared<Tensor>(tensor)};
  Tensor result{type, tensor.shape()};
  const std::span<std::byte> bytes = result.mutable_bytes();
  for (std::size_t i = 0; i < tensor.size(); ++i) {
    const int value = type == ElementType::int4 ? tensor.values<std::int8_t>()[i] : tensor.values<std::uint8_t>()[i];
    bytes[i / 2] |= static_cast<std::byte>(value & 15) << i % 2 * 4;
    if (nibble_at(result, i) != value) fail(ErrorCode::invalid_argument, "{} does not fit {}", value, name_of(type));
  }
  return result;
}

Tensor stored_form(const Tensor& tensor) {
  if (!is_packed_type(tensor.type())) return tensor;
  Shape shape = is_nibble(tensor.type()) ? Shape{std::ssize(tensor.bytes())} : tensor.shape();
  return {ElementType::uint8, std::move(shape), tensor.bytes(), std::make_shared<Tensor>(tensor)};
}

}  // namespace reprise
