#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "graph/param_block.hpp"
#include "graph/recording.hpp"

// Pointers that reach a kernel other than as its memory arguments, so that no edge follows from them.
namespace reprise::detail {

/// True of a pointer, a structure with room for one, and an integer that is an address of the device's.
bool may_hide_pointer(const Device& device, ValueType type, std::span<const std::byte> value);
/// Whether a kernel's values, Params, memory or module's variables may.
bool may_hide_pointer(const RecordedNode& node);

/// Whether a kernel may reach `memory` by a pointer that rebind cannot change. `params` has its Params' values.
bool has_hidden_pointer_to(const RecordedNode& node, const std::optional<ParamBlock>& params, const Memory& memory);

}  // namespace reprise::detail
