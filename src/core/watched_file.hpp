#pragma once

#include <sys/stat.h>

#include <mutex>
#include <vector>

#include "core/file.hpp"
#include "core/mapping_guard.hpp"

namespace reprise {

/// A mapped file that somebody may write to. Its bytes can always be read, but what was read counts only if
/// require_unchanged() passes afterwards. Safe from any thread.
class WatchedFile {
 public:
  explicit WatchedFile(std::unique_ptr<const InputFile> file);

  std::span<const std::byte> bytes() const { return mapped_.bytes; }
  /// Throws ErrorCode::io, from the first change on. Renaming or removing the file is no change.
  void require_unchanged() const;

 private:
  struct Stamp {
    struct stat status {};
    std::filesystem::path name;
  };
  Stamp stamp() const;

  std::unique_ptr<const InputFile> file_;
  SharedBytes mapped_;
  MappingGuard guard_;
  mutable std::mutex mutex_;
  mutable Stamp known_;
  mutable bool has_changed_ = false;
};

/// For bytes that are kept. A small file is copied. A large one is mapped, so that the system can drop its pages, and
/// is added to `watched`.
SharedBytes keep_file(const std::filesystem::path& path, std::vector<std::shared_ptr<const WatchedFile>>& watched);

}  // namespace reprise
