#include "module/cache_upkeep.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <ctime>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "module/bytes.hpp"
#include "module/cache_folder.hpp"

namespace reprise::disk_cache {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kDefaultLimit = std::uint64_t{1} << 30;
/// No write takes this long, so the writer of an older partial file must have died.
constexpr std::time_t kAbandonedAfterSeconds = 600;

/// "4096", "500M", "1.5 GiB".
std::optional<std::uint64_t> parse_size(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  std::string unit = normalised(text.substr(end - text.data()));
  constexpr std::string_view kPrefixes = "kmgt";
  if (const std::size_t power = kPrefixes.find(unit[0]); power != std::string_view::npos) {
    number *= static_cast<double>(std::uint64_t{1024} << (10 * power));
    unit.erase(0, unit[1] == 'i' ? 2 : 1);
  }
  const bool is_in_range = number >= 0 && number < 0x1p63;
  if (error != std::errc{} || !is_in_range || (!unit.empty() && unit != "b")) return {};
  return static_cast<std::uint64_t>(number);
}

struct File {
  std::string path;
  std::uint64_t bytes = 0;
  std::pair<std::time_t, long> used;
};

/// The current user's regular files whose names match. Other processes may add and remove files during the scan.
std::vector<File> files_in(const fs::path& folder, bool (*is_wanted)(std::string_view name)) {
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator at{folder, error}; at != fs::directory_iterator{}; at.increment(error)) {
    struct stat status {};
    if (!is_wanted(at->path().filename().native()) || ::lstat(at->path().c_str(), &status) != 0) continue;
    if (!S_ISREG(status.st_mode) || status.st_uid != ::geteuid()) continue;
    files.push_back(
        {at->path(), static_cast<std::uint64_t>(status.st_size), {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
  }
  if (error && error != std::errc::no_such_file_or_directory) fail_io("read", folder, error.value());
  return files;
}

bool is_key_and(std::string_view suffix, std::string_view name) {
  constexpr std::size_t kDigits = 32;
  return name.find_first_not_of("0123456789abcdef") == kDigits && name.substr(kDigits) == suffix;
}

bool is_entry_name(std::string_view name) { return is_key_and(kEntrySuffix, name); }
bool is_tuning_name(std::string_view name) { return is_key_and(".json", name) || is_key_and(".json.new", name); }

bool has_our_content(const File& file, Kind kind) try {
  const SharedBytes mapped = map_file(file.path);
  const std::string_view text = text_of(mapped.bytes);
  if (kind == Kind::tuning) return text.find(kTuningFormat) != std::string_view::npos;
  // After a power cut, a file may hold only the start of the magic number.
  return kEntryMagic.starts_with(text.substr(0, kEntryMagic.size()));
} catch (const Error&) {
  return false;
}

std::vector<File> our_files(const fs::path& cache, Kind kind) {
  auto files = kind == Kind::kernels ? files_in(cache, is_entry_name) : files_in(cache / kTuningFolder, is_tuning_name);
  std::erase_if(files, [&](const File& file) { return !has_our_content(file, kind); });
  return files;
}

Usage total_of(const std::vector<File>& files) {
  Usage usage{files.size()};
  for (const File& file : files) usage.bytes += file.bytes;
  return usage;
}

void discard(const File& file) {
  if (::unlink(file.path.c_str()) != 0 && errno != ENOENT) fail_io("remove", file.path, errno);
}

void remove_abandoned(const fs::path& folder) {
  std::error_code absent;
  if (!fs::is_directory(folder, absent)) return;
  for (const File& file : files_in(folder, is_partial_file)) {
    if (file.used.first < std::time(nullptr) - kAbandonedAfterSeconds) discard(file);
  }
}

/// Returns the bytes that remain. It needs no lock: processes that trim at the same time choose the same files.
std::uint64_t trim(const fs::path& cache, std::uint64_t limit) {
  remove_abandoned(cache);
  remove_abandoned(cache / kTuningFolder);
  std::vector<File> entries = files_in(cache, is_entry_name);
  std::uint64_t total = total_of(entries).bytes;
  if (total <= limit) return total;
  std::ranges::sort(entries, {}, &File::used);
  // Trim to somewhat below the limit. Otherwise a full cache would be scanned again for each new entry.
  for (auto oldest = entries.begin(); total > limit - limit / 8; ++oldest) {
    if (has_our_content(*oldest, Kind::kernels)) discard(*oldest);
    total -= oldest->bytes;
  }
  return total;
}

}  // namespace

std::uint64_t size_limit() {
  const char* given = std::getenv("REPRISE_CACHE_SIZE");
  const std::string_view text = trimmed(given != nullptr ? given : "");
  if (text.empty()) return kDefaultLimit;
  if (const auto size = parse_size(text)) return *size;
  static std::once_flag said;
  std::call_once(said, [&] { log::warning("REPRISE_CACHE_SIZE is '{}', not a size like 500M or 2G; using 1G", text); });
  return kDefaultLimit;
}

void make_room(const fs::path& cache, std::uint64_t added_bytes) {
  struct Rooms {
    std::mutex mutex;
    /// For each folder and limit, the bytes that this process may add before it scans the folder again.
    std::map<std::pair<std::string, std::uint64_t>, std::uint64_t> bytes;
  };
  static Rooms& rooms = *new Rooms;  // Never destroyed, so that it works at exit.
  const std::uint64_t limit = size_limit();
  const std::lock_guard lock{rooms.mutex};
  std::uint64_t& room = rooms.bytes[{cache, limit}];
  // A process cannot see what others add between scans, so it allows itself only part of the free room.
  room = added_bytes < room ? room - added_bytes : std::min(limit - trim(cache, limit), limit / 16);
}

Usage usage_of(const fs::path& cache, Kind kind) { return total_of(our_files(cache, kind)); }

Usage clear(const fs::path& cache, Kind kind) {
  const std::vector<File> files = our_files(cache, kind);
  std::ranges::for_each(files, discard);
  // Removing a live writer's partial file is harmless: it loses an entry that would have been cleared anyway.
  std::ranges::for_each(files_in(kind == Kind::kernels ? cache : cache / kTuningFolder, is_partial_file), discard);
  return total_of(files);
}

}  // namespace reprise::disk_cache
