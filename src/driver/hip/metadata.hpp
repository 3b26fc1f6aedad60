#pragma once

#include <cstdint>

#include "driver/driver.hpp"

namespace reprise::driver::hip {

/// The ELF note that describes a code object's kernels, in MessagePack.
constexpr const char* kMetadataOwner = "AMDGPU";
constexpr std::uint32_t kMetadataType = 32;

/// Nothing if `image` is not a bare code object with such a note.
ParameterSizes parameter_sizes(std::span<const std::byte> image, const std::string& kernel);

}  // namespace reprise::driver::hip
