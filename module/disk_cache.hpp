#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "core/hash.hpp"

// Compiled code, kept between runs in folder(chosen). Safe from many threads and processes. If the cache cannot be
// used, code is compiled again; that is never an error.
namespace reprise::disk_cache {

/// Nothing if the entry is absent, damaged or of another version, or if another user could have written it.
std::optional<std::vector<std::byte>> find(const Digest& key, const std::filesystem::path& chosen = {});
void store(const Digest& key, std::span<const std::byte> code, const std::filesystem::path& chosen = {});

}  // namespace reprise::disk_cache
