#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace reprise {

/// The values are those of ONNX's TensorProto.DataType.
enum class ElementType {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
  /// These four take a byte each. No C++ type holds them: use a tensor's bytes.
  float8e4m3fn = 17,
  float8e4m3fnuz = 18,
  float8e5m2 = 19,
  float8e5m2fnuz = 20,
  /// These two are packed two to a byte, the first in the low bits. No C++ type holds them: use a tensor's bytes.
  uint4 = 21,
  int4 = 22,
};

/// The enumerator's name; "bool" for boolean.
std::string_view name_of(ElementType type) noexcept;
/// The bytes that `count` elements take.
std::size_t bytes_of(ElementType type, std::size_t count = 1) noexcept;

/// IEEE binary16 storage. Conversion from float rounds to nearest, ties to even.
struct Float16 {
  Float16() = default;
  explicit Float16(float value) noexcept;
  explicit operator float() const noexcept;
  std::uint16_t bits;
};

/// The upper half of a float. Conversion from float rounds to nearest, ties to even.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) noexcept;
  explicit operator float() const noexcept;
  std::uint16_t bits;
};

template <class T>
constexpr ElementType element_type_of() noexcept {
  using U = std::remove_cv_t<T>;
  using enum ElementType;
  if constexpr (std::is_same_v<U, float>) {
    return float32;
  } else if constexpr (std::is_same_v<U, double>) {
    return float64;
  } else if constexpr (std::is_same_v<U, Float16>) {
    return float16;
  } else if constexpr (std::is_same_v<U, BFloat16>) {
    return bfloat16;
  } else if constexpr (std::is_same_v<U, bool>) {
    return boolean;
  } else {
    static_assert(std::is_integral_v<U> && sizeof(U) <= 8, "not a tensor element type");
    if (std::is_signed_v<U>) return sizeof(U) == 1 ? int8 : sizeof(U) == 2 ? int16 : sizeof(U) == 4 ? int32 : int64;
    return sizeof(U) == 1 ? uint8 : sizeof(U) == 2 ? uint16 : sizeof(U) == 4 ? uint32 : uint64;
  }
}

}  // namespace reprise
