#pragma once

#include <cstddef>
#include <span>

namespace reprise {

/// Whether the code has variables that a kernel or the host can change; true as well where that cannot be told.
/// Throws invalid_argument for an ELF file that is cut short, which a driver would read past the end of.
bool has_mutable_globals(std::span<const std::byte> image);

}  // namespace reprise
