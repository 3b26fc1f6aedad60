#pragma once

#include <cstdint>
#include <map>

#include "driver/driver.hpp"

namespace reprise::driver::hip {

/// The ELF note that describes a code object's kernels, in MessagePack.
constexpr const char* kMetadataOwner = "AMDGPU";
constexpr std::uint32_t kMetadataType = 32;

struct Usage {
  std::size_t vector_registers, scalar_registers, shared_bytes, scratch_bytes;
};

struct Metadata {
  /// "gfx90a:xnack+". Empty before version 4 of the code object.
  std::string target;
  /// The size of each parameter that the caller passes, by the kernel's symbol.
  std::map<std::string, std::vector<std::size_t>> kernels;
  /// Which of those parameters are pointers.
  std::map<std::string, std::vector<bool>> pointers;
  std::map<std::string, Usage> usage;
};

/// Nothing if `image` is not a bare code object with such a note. Throws invalid_argument if it is damaged.
std::optional<Metadata> read_metadata(std::span<const std::byte> image);

/// Nothing if `image` is not a bare code object with such a note.
ParameterSizes parameter_sizes(std::span<const std::byte> image, const std::string& kernel);

}  // namespace reprise::driver::hip
