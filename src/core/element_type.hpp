#pragma once

#include <cstdint>
#include <type_traits>

#include "core/error.hpp"
#include "reprise/element_type.hpp"

namespace reprise {

constexpr bool is_half(ElementType type) { return type == ElementType::float16 || type == ElementType::bfloat16; }
constexpr bool is_float(ElementType type) {
  return is_half(type) || type == ElementType::float32 || type == ElementType::float64;
}
constexpr bool is_nibble(ElementType type) { return type == ElementType::int4 || type == ElementType::uint4; }
constexpr bool is_float8(ElementType type) {
  return type >= ElementType::float8e4m3fn && type <= ElementType::float8e5m2fnuz;
}
/// The types that neither C++ nor the IR has.
constexpr bool is_packed_type(ElementType type) { return is_nibble(type) || is_float8(type); }
/// What holds one element: int8 for int4, uint8 for uint4 and for the bits of a float8, and any other type itself.
constexpr ElementType unpacked_type(ElementType type) {
  return type == ElementType::int4 ? ElementType::int8 : is_packed_type(type) ? ElementType::uint8 : type;
}

/// Calls `visitor(std::type_identity<T>{})` with the C++ type that stores `type`. The packed types have none.
template <class Visitor>
decltype(auto) visit_type(ElementType type, Visitor&& visitor) {
  switch (type) {
    case ElementType::float32: return visitor(std::type_identity<float>{});
    case ElementType::float64: return visitor(std::type_identity<double>{});
    case ElementType::float16: return visitor(std::type_identity<Float16>{});
    case ElementType::bfloat16: return visitor(std::type_identity<BFloat16>{});
    case ElementType::boolean: return visitor(std::type_identity<bool>{});
    case ElementType::int8: return visitor(std::type_identity<std::int8_t>{});
    case ElementType::int16: return visitor(std::type_identity<std::int16_t>{});
    case ElementType::int32: return visitor(std::type_identity<std::int32_t>{});
    case ElementType::int64: return visitor(std::type_identity<std::int64_t>{});
    case ElementType::uint8: return visitor(std::type_identity<std::uint8_t>{});
    case ElementType::uint16: return visitor(std::type_identity<std::uint16_t>{});
    case ElementType::uint32: return visitor(std::type_identity<std::uint32_t>{});
    case ElementType::uint64: return visitor(std::type_identity<std::uint64_t>{});
    case ElementType::float8e4m3fn:
    case ElementType::float8e4m3fnuz:
    case ElementType::float8e5m2:
    case ElementType::float8e5m2fnuz:
    case ElementType::uint4:
    case ElementType::int4: fail(ErrorCode::unsupported, "{} is not supported here", name_of(type));
  }
  fail(ErrorCode::invalid_argument, "{} is not an element type", static_cast<int>(type));
}

}  // namespace reprise
