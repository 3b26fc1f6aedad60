#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace reprise {

/// Read-only bytes, valid while a copy of `owner` lives.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a regular file. Errors name the path and the cause.
SharedBytes map_file(const std::filesystem::path& path);

/// Writes beside `path` and renames, so that a reader sees the old file or the whole new one.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace reprise
