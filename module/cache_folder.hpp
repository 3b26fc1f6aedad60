#pragma once

#include <sys/stat.h>

#include <filesystem>

// The disk cache's location and permissions. It holds executable code, so only its owner may be able to write it.
namespace reprise::disk_cache {

/// `chosen`, else REPRISE_CACHE_DIR, else reprise/ under XDG_CACHE_HOME or ~/.cache. Throws if none is set.
std::filesystem::path folder(const std::filesystem::path& chosen = {});
/// The folder in it that holds tuning results.
inline constexpr const char* kTuningFolder = "tuning";

/// Whether this user owns it, and no other may write it.
bool is_private(const struct stat& status);
/// Throws ErrorCode::io, and says how to fix it, if another user could have changed the folder `cache` or the given
/// path in it. A path that does not exist is accepted.
void require_private(const std::filesystem::path& cache, const std::filesystem::path& inside = {});
/// Creates the missing folders of `path`, with mode 0700.
void create_private_folders(const std::filesystem::path& path);

}  // namespace reprise::disk_cache
