#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

// Keeps the disk cache within its size limit. The user may keep other files in that folder, so a file counts as the
// cache's only if its owner, its name and its content all match.
namespace reprise::disk_cache {

/// An entry's file name is its key followed by this suffix.
inline constexpr std::string_view kEntrySuffix = ".code";
/// The first bytes of an entry, in every version.
inline constexpr std::string_view kEntryMagic = "reprise-obj";
/// The "format" of a tuning file.
inline constexpr std::string_view kTuningFormat = "reprise-tuning";

/// The most bytes that entries may take: REPRISE_CACHE_SIZE, or 1 GiB.
std::uint64_t size_limit();

/// Call this after each attempt to store an entry. The first call in a process, and an occasional later one, removes
/// partial files left by killed writers and, over the limit, the least recently used entries.
void make_room(const std::filesystem::path& cache, std::uint64_t added_bytes);

enum class Kind { kernels, tuning };

struct Usage {
  std::size_t files = 0;
  std::uint64_t bytes = 0;
};

Usage usage_of(const std::filesystem::path& cache, Kind kind);
/// Returns what it removed. Throws ErrorCode::io if a file cannot be removed.
Usage clear(const std::filesystem::path& cache, Kind kind);

}  // namespace reprise::disk_cache
