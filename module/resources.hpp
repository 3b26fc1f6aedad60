#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace reprise {

/// What a kernel needs of its chip. What a target does not have is empty.
struct KernelResources {
  std::optional<std::size_t> registers;         ///< Of each thread; on AMD the vector ones, accumulators included.
  std::optional<std::size_t> scalar_registers;  ///< Of each wave.
  std::size_t shared_bytes = 0;                 ///< The static part.
  std::optional<std::size_t> scratch_bytes;     ///< Of each thread.
};

/// By the kernel's symbol, for code that compile_source built for `target`.
std::map<std::string, KernelResources> resources_of(std::string_view target, std::span<const std::byte> code);

}  // namespace reprise
