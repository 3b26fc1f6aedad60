#pragma once

#include <sys/stat.h>

#include <filesystem>

// Where the disk cache lies, and who may change it. It holds executable code, so that is its user alone.
namespace reprise::disk_cache {

/// `chosen`, else REPRISE_CACHE_DIR, else reprise/ under XDG_CACHE_HOME or ~/.cache. Throws if none is set.
std::filesystem::path folder(const std::filesystem::path& chosen = {});
/// The folder in it that holds tuning results.
inline constexpr const char* kTuningFolder = "tuning";

/// Whether this user owns it, and no other may write it.
bool is_private(const struct stat& status);
/// Throws ErrorCode::io, with the remedy, for something in the folder `cache` that another user could have changed, or
/// for such a folder. What does not exist passes.
void require_private(const std::filesystem::path& cache, const std::filesystem::path& inside = {});
/// Makes what is missing of `path`, with mode 0700.
void create_private_folders(const std::filesystem::path& path);

}  // namespace reprise::disk_cache
