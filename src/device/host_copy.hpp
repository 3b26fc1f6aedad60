#pragma once

#include <cstddef>
#include <span>

namespace reprise::detail {

/// memcpy that shares a large copy among threads, because one core moves a fifth of what a PCIe link carries.
/// Safe from any thread; while the helpers serve one caller, the others copy alone.
void host_copy(std::span<const std::byte> from, std::byte* to);

}  // namespace reprise::detail
