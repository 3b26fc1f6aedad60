// The disk cache among other users, other processes and other files, and on disks that fail.

#include "module/cache_upkeep.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>

#include "core/file.hpp"
#include "module/cache_folder.hpp"
#include "module/disk_cache.hpp"
#include "tests/driver/harness.hpp"

namespace reprise::disk_cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Names = std::set<std::string>;

constexpr uid_t kNobody = 65534;
constexpr std::size_t kEntryBytes = 1024;
constexpr std::size_t kHeaderBytes = 48;

Digest key_of(int number) { return {0, static_cast<std::uint64_t>(number)}; }
std::vector<std::byte> code_of(int number) {
  return std::vector(kEntryBytes - kHeaderBytes, static_cast<std::byte>(number));
}
std::string name_of(int number) { return key_of(number).hex() + ".code"; }
void put(int number) { store(key_of(number), code_of(number)); }
bool has(int number) { return find(key_of(number)) == code_of(number); }

void set_age(const fs::path& path, std::chrono::minutes age) {
  fs::last_write_time(path, fs::file_time_type::clock::now() - age);
}

/// A process of its own, which exits with 0 if `work` gives true.
pid_t start(const std::function<bool()>& work) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(work() ? 0 : 1);
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

void limit_files_to(rlim_t bytes, void (*on_excess)(int)) {
  std::signal(SIGXFSZ, on_excess);
  const rlimit limit{bytes, bytes};
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

class CacheUpkeep : public ::testing::Test {
 protected:
  Names names() const {
    Names all;
    for (const fs::path& path : fs::recursive_directory_iterator{cache}) all.insert(path.lexically_relative(cache));
    return all;
  }

  const test::TemporaryFolder parent;
  const fs::path cache = parent.path() / "new" / "cache";
  const test::ScopedVariable where{"REPRISE_CACHE_DIR", cache.string() + "/"};
  const test::ScopedVariable size{"REPRISE_CACHE_SIZE", ""};
};

TEST_F(CacheUpkeep, IsPrivateWhateverTheUmask) {
  const mode_t before = ::umask(0);
  put(1);
  ::umask(before);
  EXPECT_EQ(fs::status(cache.parent_path()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(cache / name_of(1)).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(CacheUpkeep, WhatOthersCanWriteIsNotTrusted) {
  put(1);
  for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(cache / name_of(1), others, fs::perm_options::add);
    EXPECT_FALSE(has(1));
    put(1);
    fs::permissions(cache, others, fs::perm_options::add);
    EXPECT_FALSE(has(1));
    put(2);
    EXPECT_EQ(names(), Names{name_of(1)});
    EXPECT_ERROR(io, "chmod go-w", require_private(cache));
    fs::permissions(cache, others, fs::perm_options::remove);
    EXPECT_TRUE(has(1));
  }
}

TEST_F(CacheUpkeep, WhatAnotherUserOwnsIsNeitherTrustedNorRemoved) {
  put(1);
  if (::chown((cache / name_of(1)).c_str(), kNobody, kNobody) != 0) GTEST_SKIP() << "only root gives files away";
  EXPECT_FALSE(has(1));
  EXPECT_EQ(clear(cache, Kind::kernels).files, 0);
  put(2);
  ASSERT_EQ(::chown(cache.c_str(), kNobody, kNobody), 0);
  EXPECT_FALSE(has(2));
  put(3);
  EXPECT_EQ(names(), (Names{name_of(1), name_of(2)}));
  EXPECT_ERROR(io, "another user owns it", require_private(cache));
}

TEST_F(CacheUpkeep, OnlyAPlainFileIsAnEntry) {
  put(1);
  fs::rename(cache / name_of(1), parent.path() / "moved");
  fs::create_symlink(parent.path() / "moved", cache / name_of(1));
  ASSERT_EQ(::mkfifo((cache / name_of(2)).c_str(), 0600), 0);
  fs::create_directory(cache / name_of(3));
  put(4);
  fs::resize_file(cache / name_of(4), std::uint64_t{1} << 36);
  for (const int number : {1, 2, 3, 4}) EXPECT_FALSE(find(key_of(number))) << number;
}

TEST_F(CacheUpkeep, AnEntryOfAnotherVersionIsIgnoredButCounts) {
  put(1);
  std::fstream{cache / name_of(1)}.seekp(12).put(2);
  EXPECT_FALSE(has(1));
  EXPECT_EQ(clear(cache, Kind::kernels).bytes, kEntryBytes);
}

TEST_F(CacheUpkeep, TheLeastRecentlyUsedGo) {
  const test::ScopedVariable eight{"REPRISE_CACHE_SIZE", "8K"};
  for (int number = 1; number <= 8; ++number) {
    put(number);
    set_age(cache / name_of(number), 100min - 1min * number);
  }
  EXPECT_EQ(names().size(), 8);
  EXPECT_TRUE(has(1));
  put(9);
  for (int number = 1; number <= 9; ++number) EXPECT_EQ(has(number), number != 2 && number != 3) << number;
}

TEST_F(CacheUpkeep, StaysWithinItsLimit) {
  const test::ScopedVariable limit{"REPRISE_CACHE_SIZE", "64K"};
  for (int number = 0; number < 200; ++number) {
    put(number);
    ASSERT_LE(names().size(), 64);
  }
  const Names before = names();
  EXPECT_GE(before.size(), 56);
  store(key_of(999), std::vector<std::byte>(64 * kEntryBytes));
  EXPECT_EQ(names(), before) << "an entry that cannot fit must not push the others out";
}

TEST_F(CacheUpkeep, TheLimitAsPeopleWriteIt) {
  const std::map<std::string, std::uint64_t> sizes{{"", 1 << 30},
                                                   {"0", 0},
                                                   {"4096", 4096},
                                                   {"2k", 2048},
                                                   {"500M", 500 << 20},
                                                   {"3 MB", 3 << 20},
                                                   {" 1T\r", 1L << 40},
                                                   {"1.5 GiB", 3L << 29},
                                                   {"-1", 1 << 30},
                                                   {"1,5M", 1 << 30},
                                                   {"M", 1 << 30},
                                                   {"nan", 1 << 30},
                                                   {"99999999999T", 1 << 30}};
  for (const auto& [text, bytes] : sizes) {
    const test::ScopedVariable given{"REPRISE_CACHE_SIZE", text};
    EXPECT_EQ(size_limit(), bytes) << text;
  }
}

TEST_F(CacheUpkeep, OtherFilesAndTuningResultsOutliveEvictionAndClearing) {
  create_private_folders(cache / "tuning");
  fs::create_directory(cache / name_of(101));
  const std::string results = "tuning/" + key_of(1).hex() + ".json";
  const std::map<std::string, const char*> files{{"notes.txt", "reprise-obj"},
                                                 {"mine.code", "reprise-obj"},
                                                 {name_of(102), "only the name fits"},
                                                 {name_of(103) + ".bak", "reprise-obj"},
                                                 {name_of(101) + "/" + name_of(104), "reprise-obj"},
                                                 {".download.partial", ""},
                                                 {"tuning/mine.json", "reprise-tuning"},
                                                 {"tuning/" + key_of(2).hex() + ".json", "{}"},
                                                 {results, R"({"format": "reprise-tuning"})"}};
  for (const auto& [name, text] : files) {
    std::ofstream{cache / name} << text;
    set_age(cache / name, 1000min);
  }
  fs::create_symlink("mine.code", cache / name_of(105));
  Names others = names();

  const test::ScopedVariable limit{"REPRISE_CACHE_SIZE", "4K"};
  for (int number = 0; number < 10; ++number) put(number);
  EXPECT_THAT(clear(cache, Kind::kernels).files, ::testing::AllOf(::testing::Ge(1), ::testing::Le(4)));
  EXPECT_EQ(names(), others);
  EXPECT_EQ(clear(cache, Kind::tuning).files, 1);
  others.erase(results);
  EXPECT_EQ(names(), others);
}

TEST_F(CacheUpkeep, WhatAKilledWriterLeftGoesOnceItIsOld) {
  const int killed = status_of(start([] {
    limit_files_to(kEntryBytes / 2, [](int) { ::raise(SIGKILL); });
    put(1);
    return true;
  }));
  ASSERT_EQ(WTERMSIG(killed), SIGKILL);
  ASSERT_EQ(names().size(), 1);
  const fs::path left = cache / *names().begin();
  EXPECT_FALSE(has(1));
  EXPECT_EQ(status_of(start([] { return put(1), has(1); })), 0);
  EXPECT_TRUE(fs::exists(left)) << "its writer might be alive";
  set_age(left, 11min);
  EXPECT_TRUE(has(1));
  EXPECT_TRUE(fs::exists(left)) << "a warm start must not list the folder";
  put(2);
  EXPECT_EQ(names(), (Names{name_of(1), name_of(2)}));

  std::ofstream{left} << "again";
  set_age(left, 11min);
  put(3);
  EXPECT_TRUE(fs::exists(left)) << "nor must every new entry";
  clear(cache, Kind::kernels);
  EXPECT_EQ(names(), Names{});
}

TEST_F(CacheUpkeep, AFullDiskLosesNothingAndLeavesNothing) {
  put(1);
  const int status = status_of(start([] {
    limit_files_to(kEntryBytes / 2, SIG_IGN);
    put(1);
    put(2);
    return has(1) && !has(2);
  }));
  EXPECT_EQ(status, 0);
  EXPECT_EQ(names(), Names{name_of(1)});
  put(2);
  EXPECT_TRUE(has(2));
}

TEST_F(CacheUpkeep, AReadOnlyFolderStillServes) {
  const int status = status_of(start([&] {
    // Modes do not bind root.
    if (::geteuid() == 0 && (::chown(parent.path().c_str(), kNobody, kNobody) != 0 || ::setuid(kNobody) != 0))
      ::_exit(77);
    put(1);
    fs::permissions(cache, fs::perms::owner_write, fs::perm_options::remove);
    put(2);
    return has(1) && !has(2);
  }));
  if (WEXITSTATUS(status) == 77) GTEST_SKIP() << "root cannot become another user here";
  fs::permissions(cache, fs::perms::owner_all);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(names(), Names{name_of(1)});
}

TEST_F(CacheUpkeep, ProcessesThatStoreEvictAndClearAtOnceSeeOnlyWholeEntries) {
  const test::ScopedVariable limit{"REPRISE_CACHE_SIZE", "16K"};
  std::vector<pid_t> children(8);
  for (int child = 0; child < std::ssize(children); ++child) {
    children[child] = start([&] {
      int hits = 0;
      for (int turn = 0; turn < 300; ++turn) {
        const int number = (turn * (2 * child + 1)) % 32;
        put(number);
        const auto found = find(key_of(number));
        if (found && found != code_of(number)) return false;
        hits += found ? 1 : 0;
        if (child == 0 && turn % 50 == 0) clear(cache, Kind::kernels);
      }
      return hits > 0;
    });
  }
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
  EXPECT_LE(names().size(), 16);
  for (const std::string& name : names()) EXPECT_TRUE(has(std::stoi(name, nullptr, 16))) << name;
}

}  // namespace
}  // namespace reprise::disk_cache
