#pragma once

#include <cstddef>
#include <span>

#include "reprise/argument_type.hpp"
#include "reprise/module.hpp"

// Type checks for a kernel's arguments. `number` is the argument's number as the caller counts it, for the message.
namespace reprise::detail {

/// Throws unless a value of type `given` has the same meaning when read as `wanted`. The two have the same size.
void check_value(const Function& function, std::size_t number, ValueType wanted, ValueType given,
                 std::span<const std::byte> value);

/// Throws unless the pointer parameter `wanted` accepts memory whose elements have the type `element`.
void check_memory(const Function& function, std::size_t number, const ParameterType& wanted, ValueType element);

}  // namespace reprise::detail
