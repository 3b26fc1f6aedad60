// Puts any bytes where the disk cache keeps its files. The first byte chooses the kind of file.

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "core/file.hpp"
#include "module/cache_upkeep.hpp"
#include "module/disk_cache.hpp"
#include "reprise/error.hpp"
#include "runtime/tuning/store.hpp"

namespace {

using namespace reprise;
namespace fs = std::filesystem;
using Bytes = std::span<const std::byte>;

constexpr Digest kKey{1, 2};

struct Cache {
  Cache() {
    std::string pattern = fs::temp_directory_path() / "reprise-fuzz-XXXXXX";
    path = ::mkdtemp(pattern.data());
    ::setenv("REPRISE_LOG", "off", 1);
  }
  ~Cache() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path entry() const { return path / (kKey.hex() + ".code"); }

  fs::path path;
};

void require(bool holds) {
  if (!holds) std::abort();
}

std::vector<std::byte> content_of(const fs::path& path) {
  const SharedBytes file = map_file(path);
  return {file.bytes.begin(), file.bytes.end()};
}

/// Bytes that pass for an entry are those that storing its code gives.
void try_as_entry(const Cache& cache, Bytes bytes) {
  write_file(cache.entry(), bytes, FileAccess::owner_only);
  disk_cache::usage_of(cache.path, disk_cache::Kind::kernels);
  if (const auto code = disk_cache::find(kKey, cache.path)) {
    disk_cache::store(kKey, *code, cache.path);
    require(std::ranges::equal(content_of(cache.entry()), bytes));
  }
}

/// A fuzzer cannot guess a checksum, so this starts from a good entry: a place, bits to flip there, and a new length.
void try_as_damage(const Cache& cache, Bytes bytes) {
  if (bytes.size() < 3) return;
  const Bytes code = bytes.subspan(3);
  disk_cache::store(kKey, code, cache.path);
  const std::vector<std::byte> whole = content_of(cache.entry());
  std::vector<std::byte> entry = whole;
  entry[std::to_integer<std::size_t>(bytes[0]) % entry.size()] ^= bytes[1];
  if (bytes[2] != std::byte{0xff}) entry.resize(std::to_integer<std::size_t>(bytes[2]));
  write_file(cache.entry(), entry, FileAccess::owner_only);
  const auto found = disk_cache::find(kKey, cache.path);
  require(entry == whole ? found && std::ranges::equal(*found, code) : !found);
}

/// Adding a result loses nothing: neither what a good file held, nor a byte of a damaged one.
void try_as_tuning_file(const Cache& cache, Bytes bytes) {
  const fs::path file = cache.path / "results.json";
  write_file(file, bytes);
  const runtime::TuningStore store{{}, "GPU", "sm_90", {.tuning_file = file}};
  std::optional<compiler::Answers> before;
  try {
    before = store.answers();
  } catch (const Error& error) {
    require(error.code() == ErrorCode::invalid_argument);
  }
  require(!store.keep({{"subject", "option"}}).empty());
  if (!before) return require(std::ranges::equal(content_of(file), bytes));
  (*before)["subject"] = "option";
  require(store.answers() == *before);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Cache cache;
  constexpr void (*kKinds[])(const Cache&, Bytes) = {try_as_entry, try_as_damage, try_as_tuning_file};
  if (size > 0) kKinds[data[0] % std::size(kKinds)](cache, std::as_bytes(std::span{data + 1, size - 1}));
  return 0;
}
