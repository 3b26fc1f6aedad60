#pragma once

#include <cstddef>
#include <cstdint>

// The memory that the provider's kernels may be given. Safe from any thread.
namespace reprise::driver::cpu::memory {

/// The host's physical memory, in bytes.
std::size_t total();

/// Aligned to 256 bytes and filled with 0xff, which is a NaN in every floating-point type.
void* allocate(std::size_t bytes);
void release(void* first);

/// For memory that the provider did not allocate: a module's variables.
void add_range(const void* first, std::size_t bytes);
void remove_range(const void* first);

/// Whether the bytes lie within one live range. With `bytes` 0, a range's end counts as well.
bool is_reachable(const void* first, std::size_t bytes);
/// Changes whenever a range goes.
std::uint64_t generation();

}  // namespace reprise::driver::cpu::memory
