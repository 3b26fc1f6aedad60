#include "driver/cpu/work_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <mutex>

#include "core/error.hpp"

namespace reprise::driver::cpu {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "reprise-compiling-";
constexpr std::string_view kRandomPart = "XXXXXX";
/// Only folders older than this are removed: a new one may not be locked yet, and a killed process's compiler may still
/// be writing.
constexpr std::time_t kGraceSeconds = 60;

int open_folder(const fs::path& path) { return ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC); }

bool is_abandoned(const fs::path& path) {
  const std::string name = path.filename();
  if (!name.starts_with(kPrefix) || name.size() != kPrefix.size() + kRandomPart.size()) return false;
  const Descriptor folder{open_folder(path)};
  struct stat status {};
  return ::fstat(folder.number, &status) == 0 && status.st_uid == ::geteuid() && (status.st_mode & 0777) == 0700 &&
         status.st_mtime < std::time(nullptr) - kGraceSeconds && ::flock(folder.number, LOCK_EX | LOCK_NB) == 0;
}

void remove_abandoned(const fs::path& parent) {
  std::error_code ignored;
  for (fs::directory_iterator at{parent, ignored}; at != fs::directory_iterator{}; at.increment(ignored)) {
    if (is_abandoned(at->path())) fs::remove_all(at->path(), ignored);
  }
}

fs::path create() {
  std::error_code error;
  fs::path parent = fs::temp_directory_path(error);
  if (error) fail(ErrorCode::io, "there is no folder for temporary files ({}); set TMPDIR to one", error.message());
  parent = fs::absolute(parent);  // The compiler would take a path that starts with - or @ for options.
  static std::once_flag swept;
  std::call_once(swept, remove_abandoned, parent);
  std::string pattern = parent / std::string{kPrefix}.append(kRandomPart);
  if (::mkdtemp(pattern.data()) == nullptr) fail_io("create a folder in", parent, errno);
  return pattern;
}

}  // namespace

WorkFolder::WorkFolder() : path_{create()}, lock_{open_folder(path_)} { ::flock(lock_.number, LOCK_SH); }

WorkFolder::~WorkFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace reprise::driver::cpu
