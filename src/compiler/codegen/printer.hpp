#pragma once

#include <optional>
#include <string>
#include <utility>

#include "compiler/schedule/schedule.hpp"

namespace reprise::compiler {

/// For each integer of a kernel: its value if it is a literal, or nothing if it is an argument.
using BakedIntegers = std::vector<std::optional<std::int64_t>>;

inline bool needs_64_bits(std::int64_t value) { return !std::in_range<std::int32_t>(value); }

/// Appends `kernel` to `source`, as the HIP C++ function `name`. This is the only place where generated code is text.
void print_kernel(const KernelTemplate& kernel, std::string_view name, const BakedIntegers& baked, std::string& source);

}  // namespace reprise::compiler
