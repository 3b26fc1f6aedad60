#include "core/watched_file.hpp"

#include <sys/resource.h>

#include <cerrno>
#include <chrono>
#include <thread>
#include <tuple>

#include "core/error.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMappedFrom = 4 << 20;

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

/// A second write within one tick of the file system's clock would not change the file's timestamps.
void await_next_tick(const timespec& changed) {
  const std::chrono::nanoseconds tick = changed.tv_nsec == 0 ? 2s : 20ms;
  const auto age = std::chrono::system_clock::now().time_since_epoch() - since_epoch(changed);
  if (age >= 0s && age < tick) std::this_thread::sleep_for(tick - age);
}

/// A model may have a file for each weight, and the program needs descriptors too.
bool can_stay_open(const Descriptor& descriptor) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(descriptor.number) < limit.rlim_cur / 2;
}

}  // namespace

WatchedFile::WatchedFile(std::unique_ptr<const InputFile> file)
    : file_{std::move(file)}, mapped_{file_->map()}, guard_{mapped_.bytes}, known_{stamp()} {
  await_next_tick(known_.status.st_ctim);
}

WatchedFile::Stamp WatchedFile::stamp() const {
  Stamp now;
  if (::fstat(file_->descriptor.number, &now.status) != 0) fail_io("read", file_->path, errno);
  std::error_code unknown;
  now.name = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file_->descriptor.number), unknown);
  return now;
}

void WatchedFile::require_unchanged() const {
  const auto label_of = [](const Stamp& each) {
    return std::tie(each.name, each.status.st_nlink, each.status.st_mode, each.status.st_uid, each.status.st_gid);
  };
  const std::scoped_lock lock{mutex_};
  const Stamp now = stamp();
  const bool is_touched = since_epoch(now.status.st_ctim) != since_epoch(known_.status.st_ctim);
  // A writer can restore mtime but not ctime. A rename or chmod also changes ctime, however.
  has_changed_ = has_changed_ || guard_.has_faulted() || static_cast<std::size_t>(now.status.st_size) != file_->size ||
                 since_epoch(now.status.st_mtim) != since_epoch(known_.status.st_mtim) ||
                 (is_touched && label_of(now) == label_of(known_));
  if (has_changed_) {
    fail(ErrorCode::io,
         "the file '{}' has changed since the model was loaded; load the model again. To replace a file that is in "
         "use, write another and rename it",
         file_->path.string());
  }
  if (is_touched) known_ = now;
}

SharedBytes keep_file(const std::filesystem::path& path, std::vector<std::shared_ptr<const WatchedFile>>& watched) {
  auto file = std::make_unique<const InputFile>(path);
  if (file->size < kMappedFrom || !can_stay_open(file->descriptor)) return file->copy();
  const auto& kept = watched.emplace_back(std::make_shared<const WatchedFile>(std::move(file)));
  return {kept->bytes(), kept};
}

}  // namespace reprise
