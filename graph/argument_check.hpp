#pragma once

#include <cstddef>
#include <span>

#include "reprise/argument_type.hpp"
#include "reprise/module.hpp"

// Checks an argument's type. `number` is how the caller counts the argument, for the message.
namespace reprise::detail {

/// Throws unless a value of the type `given` means the same as a `wanted`, which is of the same size.
void check_value(const Function& function, std::size_t number, ValueType wanted, ValueType given,
                 std::span<const std::byte> value);

/// Throws unless the parameter `wanted` takes memory that holds `element`s.
void check_memory(const Function& function, std::size_t number, const ParameterType& wanted, ValueType element);

}  // namespace reprise::detail
