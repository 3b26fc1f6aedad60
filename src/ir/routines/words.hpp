#pragma once

#include "ir/builder.hpp"

namespace reprise::ir {

/// Constant uint8 rows, each a multiple of four long, as uint32 with the first byte lowest. It is always folded, and so
/// has no kernel. Shifts would say the same, but take the host many passes over every weight.
Value words_of(Builder& builder, Value bytes);

}  // namespace reprise::ir
