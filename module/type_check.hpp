#pragma once

#include <optional>
#include <string>

#include "reprise/argument_type.hpp"

// Compares a kernel's types with the host's. An unknown type agrees with any.
namespace reprise::detail {

bool is_integer(ValueType type) noexcept;
/// A structure's members are unknown, so any structure of a pointer's size or more may hold one.
bool may_hold_pointer(ValueType type) noexcept;

/// Nothing if `given` may stand for `wanted`; otherwise text like "an integer, not a floating-point number".
std::optional<std::string> mismatch(ValueType wanted, ValueType given);

}  // namespace reprise::detail
