#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include "reprise/error.hpp"
#include "reprise/memory.hpp"

// What the templates tell the library about C++ types, so that it can check a kernel's arguments.
namespace reprise::detail {

struct ValueType {
  /// `integer` is of either sign: char, bool or an enumeration.
  enum class Kind : std::uint8_t { unknown, integer, signed_integer, unsigned_integer, floating, pointer, structure };

  Kind kind = Kind::unknown;
  std::size_t size = 0;  ///< 0 if it is not known.

  bool operator==(const ValueType&) const = default;
};

struct ParameterType {
  ValueType value;
  ValueType pointee;
  bool may_write = false;  ///< It is known to point at what is not const.

  bool operator==(const ParameterType&) const = default;
};

template <class Given>
constexpr ValueType value_type() {
  using T = std::remove_cv_t<std::remove_all_extents_t<Given>>;
  using Kind = ValueType::Kind;
  if constexpr (std::is_void_v<T> || std::is_function_v<T> || std::is_same_v<T, std::byte>) {
    return {};
  } else if constexpr (std::is_enum_v<T> || std::is_same_v<T, char> || std::is_same_v<T, bool>) {
    return {Kind::integer, sizeof(T)};
  } else if constexpr (std::is_integral_v<T>) {
    return {std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer, sizeof(T)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {Kind::floating, sizeof(T)};
  } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return {Kind::pointer, sizeof(void*)};
  } else if constexpr (requires { sizeof(T); }) {
    return {Kind::structure, sizeof(T)};
  } else {
    return {Kind::structure};
  }
}

template <class T>
constexpr ParameterType parameter_type() {
  using Pointee = std::remove_pointer_t<T>;
  if constexpr (std::is_pointer_v<T>) {
    return {value_type<T>(), value_type<Pointee>(), !std::is_const_v<Pointee>};
  } else {
    return {value_type<T>(), {}, false};
  }
}

inline ValueType element_type(const Memory& /*untyped*/) { return {}; }
template <class T>
ValueType element_type(const Array<T>& /*array*/) {
  return value_type<T>();
}

/// Whether the integer type To has the number `given`.
template <class To, class From>
bool fits(From given) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From>) {
    const From end = std::ldexp(From{1}, Limits::digits);
    return given == std::trunc(given) && given < end && given >= (Limits::is_signed ? -end : 0);
  } else if constexpr (std::is_signed_v<From>) {
    return given < 0 ? given >= std::intmax_t{Limits::min()} : fits<To>(static_cast<std::uintmax_t>(given));
  } else {
    return given <= static_cast<std::uintmax_t>(Limits::max());
  }
}

/// `given` as a To. Throws if To is an integer type that does not have that number.
template <class To, class From>
To convert(const From& given) {
  if constexpr (std::is_integral_v<To> && !std::is_same_v<std::remove_cv_t<To>, bool> && requires { +given; }) {
    if constexpr (std::is_arithmetic_v<decltype(+given)>) {
      if (!fits<To>(+given)) {
        throw Error{ErrorCode::invalid_argument, std::to_string(+given) + " does not fit its parameter, which is " +
                                                     (std::is_signed_v<To> ? "a signed" : "an unsigned") +
                                                     " integer of " + std::to_string(8 * sizeof(To)) + " bits"};
      }
    }
  }
  return given;
}

}  // namespace reprise::detail
