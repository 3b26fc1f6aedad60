#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace reprise {

/// Read-only bytes, valid while a copy of `owner` lives.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Closes a file descriptor, unless it is negative.
struct Descriptor {
  explicit Descriptor(int opened) noexcept : number{opened} {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  const int number;
};

/// "cannot VERB 'PATH': " and what the errno `number` means.
[[noreturn]] void fail_io(std::string_view verb, const std::filesystem::path& path, int number);

/// A regular file that is open for reading. Errors name the path and the cause.
struct InputFile {
  explicit InputFile(std::filesystem::path name);

  /// The mapping sees later writes to the file. Reading past the end of a truncated file raises SIGBUS.
  SharedBytes map() const;
  SharedBytes copy() const;

  const std::filesystem::path path;
  const Descriptor descriptor;
  std::size_t size = 0;  ///< The size when the file was opened.
};

/// Maps a file whose bytes are read immediately. For bytes that are kept, see watched_file.hpp.
SharedBytes map_file(const std::filesystem::path& path);

enum class FileAccess { by_umask, owner_only };

/// Writes beside `path` and renames, so that a reader sees the old file or the whole new one.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes,
                FileAccess access = FileAccess::by_umask);

/// Whether this is the name of one of write_file's temporary files, which a killed process may leave behind.
bool is_partial_file(std::string_view name);

}  // namespace reprise
