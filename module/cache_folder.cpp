#include "module/cache_folder.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/error.hpp"
#include "core/file.hpp"

namespace reprise::disk_cache {

namespace fs = std::filesystem;

fs::path folder(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  for (const auto& [variable, below] :
       {std::pair{"REPRISE_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/reprise"}, {"HOME", "/.cache/reprise"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return std::string{value} + below;
  }
  fail(ErrorCode::io, "there is no home folder");
}

bool is_private(const struct stat& status) {
  return status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void require_private(const fs::path& cache, const fs::path& inside) {
  fs::path path = cache;
  for (auto part = inside.begin();; path /= *part++) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) {
      if (errno == ENOENT || errno == ENOTDIR) return;
      fail_io("read", path, errno);
    }
    if (status.st_uid != ::geteuid()) fail(ErrorCode::io, "'{}' is not trusted: another user owns it", path.string());
    if (!is_private(status)) {
      fail(ErrorCode::io, "'{}' is not trusted: other users can write it, which `chmod go-w` ends", path.string());
    }
    // Permissions do not matter inside a folder that no other user can enter.
    if (part == inside.end() || (status.st_mode & (S_IXGRP | S_IXOTH)) == 0) return;
  }
}

void create_private_folders(const fs::path& path) {
  if (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return;
  if (errno == ENOENT && path.has_relative_path() && path.has_parent_path()) {
    create_private_folders(path.parent_path());
    if (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return;
  }
  fail_io("create", path, errno);
}

}  // namespace reprise::disk_cache
