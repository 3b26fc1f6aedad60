#include "module/disk_cache.hpp"

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"

namespace reprise::disk_cache {
namespace {

namespace fs = std::filesystem;

/// An entry is this, then the code.
struct Header {
  std::array<char, 12> magic{"reprise-obj"};
  std::uint32_t version = 1;
  Digest key;
  Digest checksum;

  bool operator==(const Header&) const = default;
};

}  // namespace

fs::path folder(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  for (const auto& [variable, below] :
       {std::pair{"REPRISE_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/reprise"}, {"HOME", "/.cache/reprise"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return std::string{value} + below;
  }
  fail(ErrorCode::io, "there is no home folder");
}

void create_folder(const fs::path& chosen) {
  const fs::path path = folder(chosen);
  if (fs::create_directories(path)) fs::permissions(path, fs::perms::owner_all);
}

namespace {

fs::path path_of(const Digest& key, const fs::path& chosen) { return folder(chosen) / (key.hex() + ".code"); }

}  // namespace

std::optional<std::vector<std::byte>> find(const Digest& key, const fs::path& chosen) try {
  const SharedBytes file = map_file(path_of(key, chosen));
  Header header;
  if (file.bytes.size() < sizeof header) return {};
  std::memcpy(&header, file.bytes.data(), sizeof header);
  const auto code = file.bytes.subspan(sizeof header);
  if (header != Header{.key = key, .checksum = digest_of(code)}) return {};
  return std::vector<std::byte>{code.begin(), code.end()};
} catch (const Error&) {
  return {};
}

void store(const Digest& key, std::span<const std::byte> code, const fs::path& chosen) try {
  const Header header{.key = key, .checksum = digest_of(code)};
  std::vector<std::byte> entry(sizeof header + code.size());
  std::memcpy(entry.data(), &header, sizeof header);
  std::memcpy(entry.data() + sizeof header, code.data(), code.size());
  create_folder(chosen);
  write_file(path_of(key, chosen), entry);
} catch (const std::runtime_error& error) {
  static std::once_flag said;
  std::call_once(said, [&] {
    log::warning("compiled kernels are not kept; set REPRISE_CACHE_DIR to a writable folder ({})", error.what());
  });
}

}  // namespace reprise::disk_cache
