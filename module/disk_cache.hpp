#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "core/hash.hpp"

// Compiled code, kept between runs in REPRISE_CACHE_DIR, else in reprise/ under XDG_CACHE_HOME or ~/.cache.
// Safe from many threads and processes. A cache that cannot be used costs time, never a result.
namespace reprise::disk_cache {

/// `chosen`, unless that is empty. Throws if the environment then names none.
std::filesystem::path folder(const std::filesystem::path& chosen = {});
/// The entries are executable code, so a new folder is its owner's alone.
void create_folder(const std::filesystem::path& chosen);

/// Nothing if the entry is absent, damaged or of another version.
std::optional<std::vector<std::byte>> find(const Digest& key, const std::filesystem::path& chosen = {});
void store(const Digest& key, std::span<const std::byte> code, const std::filesystem::path& chosen = {});

}  // namespace reprise::disk_cache
