#include "module/type_check.hpp"

#include <fmt/core.h>

namespace reprise::detail {
namespace {

using Kind = ValueType::Kind;

bool agree(ValueType wanted, ValueType given) {
  // Only the name of a kernel's class is known, and the host may use another name or its element type. So accept any.
  if (wanted.size == 0 || given.size == 0) return true;
  // Accept a structure that could be made of the wanted type, such as a complex number for two floats.
  if (given.kind == Kind::structure && wanted.kind != Kind::structure) return given.size % wanted.size == 0;
  if (wanted.size != given.size) return false;
  return wanted.kind == given.kind ||
         (is_integer(wanted) && is_integer(given) && (wanted.kind == Kind::integer || given.kind == Kind::integer));
}

/// Describes the type in just enough detail to distinguish it from `other`.
std::string describe(ValueType type, ValueType other) {
  std::string text = "a structure";
  if (type.kind == Kind::floating) text = "a floating-point number";
  if (type.kind == Kind::pointer) text = "a pointer";
  if (is_integer(type)) text = "an integer";
  if (is_integer(other) && type.kind == Kind::signed_integer) text = "a signed integer";
  if (is_integer(other) && type.kind == Kind::unsigned_integer) text = "an unsigned integer";
  return type.size == other.size ? text : fmt::format("{} of {} bits", text, 8 * type.size);
}

}  // namespace

bool is_integer(ValueType type) noexcept {
  return type.kind == Kind::integer || type.kind == Kind::signed_integer || type.kind == Kind::unsigned_integer;
}

bool may_hold_pointer(ValueType type) noexcept {
  return type.kind == Kind::pointer || (type.kind == Kind::structure && (type.size == 0 || type.size >= sizeof(void*)));
}

std::optional<std::string> mismatch(ValueType wanted, ValueType given) {
  if (agree(wanted, given)) return std::nullopt;
  return fmt::format("{}, not {}", describe(wanted, given), describe(given, wanted));
}

}  // namespace reprise::detail
