#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "graph/param_block.hpp"
#include "graph/recording.hpp"

// Finds pointers that reach a kernel by some way other than its memory arguments. No edges can be derived for those.
namespace reprise::detail {

/// True for a pointer, a structure that is large enough to hold one, and an integer that equals a device address.
bool may_hide_pointer(const Device& device, ValueType type, std::span<const std::byte> value);
/// Whether a kernel's values, Params, memory or module variables may hold a pointer.
bool may_hide_pointer(const RecordedNode& node);

/// Whether a kernel may reach `memory` by a pointer that rebind cannot change. `params` has its Params' values.
bool has_hidden_pointer_to(const RecordedNode& node, const std::optional<ParamBlock>& params, const Memory& memory);

}  // namespace reprise::detail
