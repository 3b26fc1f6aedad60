#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

// Keeps a cache's folder within its bound. That folder may be any of the user's, so a file counts as the cache's only
// if its owner, its name and its content all say so.
namespace reprise::disk_cache {

/// An entry is named by its key and this.
inline constexpr std::string_view kEntrySuffix = ".code";
/// Entries of every version start so.
inline constexpr std::string_view kEntryMagic = "reprise-obj";
/// The "format" of a tuning file.
inline constexpr std::string_view kTuningFormat = "reprise-tuning";

/// The most bytes that entries may take: REPRISE_CACHE_SIZE, or 1 GiB.
std::uint64_t size_limit();

/// Follows each attempt to store an entry. The first one in a process, and from then on one in many, removes what
/// killed writers left and, past the limit, the entries that were used least recently.
void make_room(const std::filesystem::path& cache, std::uint64_t added_bytes);

enum class Kind { kernels, tuning };

struct Usage {
  std::size_t files = 0;
  std::uint64_t bytes = 0;
};

Usage usage_of(const std::filesystem::path& cache, Kind kind);
/// Gives what it removed. Throws ErrorCode::io for a file that stays.
Usage clear(const std::filesystem::path& cache, Kind kind);

}  // namespace reprise::disk_cache
