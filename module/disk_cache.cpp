#include "module/disk_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <mutex>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "module/cache_folder.hpp"
#include "module/cache_upkeep.hpp"

namespace reprise::disk_cache {
namespace {

namespace fs = std::filesystem;

/// An entry's header. The code follows it.
struct Header {
  std::array<char, 12> magic{};
  std::uint32_t version = 1;
  Digest key;
  Digest checksum;

  bool operator==(const Header&) const = default;
};

Header header_of(const Digest& key, const Digest& checksum) {
  Header header{.key = key, .checksum = checksum};
  std::ranges::copy(kEntryMagic, header.magic.begin());
  return header;
}

fs::path path_of(const fs::path& cache, const Digest& key) { return cache / key.hex().append(kEntrySuffix); }

bool read_next(const Descriptor& file, std::span<std::byte> bytes) {
  return TEMP_FAILURE_RETRY(::read(file.number, bytes.data(), bytes.size())) == std::ssize(bytes);
}

}  // namespace

std::optional<std::vector<std::byte>> find(const Digest& key, const fs::path& chosen) try {
  const fs::path cache = folder(chosen);
  require_private(cache);
  // Check the open descriptor and not the path, so that the file cannot be swapped between the check and the read.
  const Descriptor file{::open(path_of(cache, key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)};
  struct stat status {};
  if (::fstat(file.number, &status) != 0 || !S_ISREG(status.st_mode) || !is_private(status)) return {};
  const auto size = static_cast<std::size_t>(status.st_size);
  Header header;
  if (size < sizeof header || size > size_limit() || !read_next(file, std::as_writable_bytes(std::span{&header, 1})))
    return {};
  std::vector<std::byte> code(size - sizeof header);
  if (!read_next(file, code) || header != header_of(key, digest_of(code))) return {};
  ::futimens(file.number, nullptr);  // Eviction goes by this time. A read-only disk refuses, which is fine.
  return code;
} catch (const Error&) {
  return {};
}

void store(const Digest& key, std::span<const std::byte> code, const fs::path& chosen) try {
  const fs::path cache = folder(chosen);
  const Header header = header_of(key, digest_of(code));
  std::vector<std::byte> entry(sizeof header + code.size());
  std::memcpy(entry.data(), &header, sizeof header);
  std::ranges::copy(code, entry.begin() + sizeof header);
  const bool fits = entry.size() <= size_limit();
  if (fits) create_private_folders(cache);
  require_private(cache);
  try {
    if (fits) write_file(path_of(cache, key), entry, FileAccess::owner_only);
  } catch (const Error&) {
    make_room(cache, 0);  // The cache's own entries may be what filled the disk.
    throw;
  }
  make_room(cache, fits ? entry.size() : 0);
} catch (const std::runtime_error& error) {
  static std::once_flag said;
  std::call_once(said, [&] {
    log::warning("compiled kernels are not kept; set REPRISE_CACHE_DIR to a writable folder of your own ({})",
                 error.what());
  });
}

}  // namespace reprise::disk_cache
