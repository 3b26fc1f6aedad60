#include "module/disk_cache.hpp"

#include "core/file.hpp"
#include "module/compile.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSource = R"(extern "C" __global__ void k(int* x) { *x = 1; })";

class DiskCache : public ::testing::Test {
 protected:
  std::vector<fs::path> entries() const { return {fs::directory_iterator{folder}, {}}; }

  const test::TemporaryFolder parent;
  const fs::path folder = parent.path() / "new" / "cache";
  const test::ScopedVariable variable{"REPRISE_CACHE_DIR", folder};
  const Digest key{1, 2};
  const std::vector<std::byte> code = std::vector(20, std::byte{7});
};

TEST_F(DiskCache, ReturnsWhatWasStoredInAPrivateFolder) {
  EXPECT_FALSE(disk_cache::find(key));
  disk_cache::store(key, code);
  EXPECT_EQ(disk_cache::find(key), code);
  EXPECT_FALSE(disk_cache::find({1, 3}));
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
}

TEST_F(DiskCache, IgnoresAnEntryWithAnyByteChangedOrMissing) {
  disk_cache::store(key, code);
  const fs::path path = entries().at(0);
  const SharedBytes whole = map_file(path);
  for (std::size_t at = 0; at < whole.bytes.size(); ++at) {
    std::vector<std::byte> changed{whole.bytes.begin(), whole.bytes.end()};
    changed[at] ^= std::byte{1};
    write_file(path, changed);
    EXPECT_FALSE(disk_cache::find(key)) << "changed at " << at;
    write_file(path, whole.bytes.first(at));
    EXPECT_FALSE(disk_cache::find(key)) << "cut at " << at;
  }
}

TEST_F(DiskCache, ASecondCompilationComesFromIt) {
  compile_code_object(test::target(), kSource);
  const std::string hex = entries().at(0).stem();
  disk_cache::store({std::stoull(hex.substr(0, 16), nullptr, 16), std::stoull(hex.substr(16), nullptr, 16)}, code);
  EXPECT_EQ(compile_code_object(test::target(), kSource), code);
}

TEST_F(DiskCache, SourceDefinesAndTargetAreInTheKey) {
  compile_code_object(test::target(), kSource);
  compile_code_object(test::target(), std::string{kSource} + "\nstruct Other;");
  compile_code_object(test::target(), kSource, {.defines = {"A"}});
  compile_code_object(test::other_device().info().spec, kSource);
  EXPECT_EQ(entries().size(), 4);
}

TEST_F(DiskCache, AFolderThatCannotBeMadeOnlyCostsTime) {
  write_file(parent.path() / "new", {});
  EXPECT_EQ(Module::compile(test::device(), kSource).function("k").name(), "k");
}

}  // namespace
}  // namespace reprise
