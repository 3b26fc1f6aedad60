#include <unistd.h>

#include <csignal>
#include <fstream>

#include "core/watched_file.hpp"
#include "onnx/reader.hpp"
#include "ops/lower.hpp"
#include "runtime/loaded_model.hpp"
#include "tests/embedding/work.hpp"
#include "tests/support/errors.hpp"

namespace reprise::test {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kSmall = 1 << 12;
constexpr std::int64_t kLarge = 1 << 21;

/// In place, as cp does.
void overwrite(const fs::path& path, std::span<const std::byte> bytes) {
  std::ofstream{path, std::ios::binary}.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

/// y = the first weights, as many as x has, plus x. Each length folds another part of them on the host.
class ModelFiles : public ::testing::TestWithParam<bool> {
 protected:
  void write(std::int64_t count, float value) {
    const Tensor weights = tensor_of(Floats(count, value));
    OnnxGraph graph;
    graph.input("x", ElementType::float32, {"n"}).initializer("zero", testing::tensor_of<std::int64_t>({1}, {0}));
    graph.node("Shape", {"x"}, {"n"}).node("Slice", {"w", "zero", "n"}, {"part"});
    graph.node("Abs", {"part"}, {"folded"}).node("Add", {"folded", "x"}, {"y"}).output("y");
    if (is_external_) {
      overwrite(file_, weights.bytes());
      if (!fs::exists(path_)) overwrite(path_, graph.external("w", ElementType::float32, {count}, "weights").model());
      return;
    }
    // Only weights that are aligned are read in place, so the graph's name pads them.
    const std::span<const std::byte> first = weights.bytes().first(16);
    for (std::string padding;; padding += '_') {
      const std::vector<std::byte> bytes = OnnxGraph{graph}.field(2, padding).initializer("w", weights).model();
      if ((std::ranges::search(bytes, first).begin() - bytes.begin()) % 4 == 0) return overwrite(path_, bytes);
    }
  }

  Session start(std::int64_t count) {
    fs::remove(path_);
    write(count, 3);
    Session session{Model::load(Device::best(), path_)};
    EXPECT_EQ(run(session, 100), Floats(100, 3));
    return session;
  }

  static Floats run(Session& session, std::size_t size) {
    return floats_of(session.run({{"x", tensor_of(Floats(size))}}).at("y"));
  }

  std::map<std::string, std::function<void()>> changes(std::int64_t count) {
    const auto keeping_time = [this, count] {
      const fs::file_time_type time = fs::last_write_time(file_);
      write(count, 5);
      fs::last_write_time(file_, time);
    };
    const auto then_removed = [this, count] {
      write(count, 5);
      fs::remove(file_);
    };
    return {{"overwritten", [this, count] { write(count, 5); }},
            {"overwritten with its time put back", keeping_time},
            {"overwritten and removed", then_removed},
            {"emptied", [this] { fs::resize_file(file_, 0); }}};
  }

  TemporaryFolder folder_;
  bool is_external_ = GetParam();
  fs::path path_ = folder_.path() / "model.onnx";
  fs::path file_ = is_external_ ? folder_.path() / "weights" : path_;
};

TEST_P(ModelFiles, AChangeToASmallFileHasNoEffect) {
  for (const auto& [name, change] : changes(kSmall)) {
    Session session = start(kSmall);
    change();
    EXPECT_EQ(run(session, 2000), Floats(2000, 3)) << name;
  }
}

TEST_P(ModelFiles, AChangeToALargeFileKeepsOldPlansAndRefusesNewOnes) {
  for (const auto& [name, change] : changes(kLarge)) {
    Session session = start(kLarge);
    change();
    EXPECT_TRUE(testing::throws(ErrorCode::io, file_.string() + "' has changed", [&] { run(session, 2000); })) << name;
    EXPECT_EQ(run(session, 100), Floats(100, 3)) << name;
  }
}

TEST_P(ModelFiles, ALargeFileMayBeRenamedReplacedOrRemoved) {
  Session session = start(kLarge);
  const fs::path moved = folder_.path() / "moved";
  fs::permissions(file_, fs::perms::owner_read);
  EXPECT_EQ(run(session, 101), Floats(101, 3));
  fs::rename(file_, moved);
  write(kLarge, 5);
  EXPECT_EQ(run(session, 102), Floats(102, 3));
  fs::rename(file_, moved);
  EXPECT_EQ(run(session, 103), Floats(103, 3));
}

TEST_P(ModelFiles, AFileThatIsCutShortWhileAPlanIsMadeIsAnError) {
  write(kLarge, 3);
  runtime::LoadedModel loaded{Device::best(), onnx::read_model(path_)};
  ops::NodeNames names;
  const auto load = [&](lowering::Segment segment) {
    fs::resize_file(file_, 0);
    plan::Program program = loaded.builder.compile(std::move(segment.programs.at(0)));
    loaded.loader.load(program);
    return std::nullopt;
  };
  EXPECT_TRUE(testing::throws(ErrorCode::io, "has changed", [&] {
    ops::lower(loaded.model, {{ElementType::float32, {2000}}}, names, load);
  }));
}

INSTANTIATE_TEST_SUITE_P(, ModelFiles, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "External" : "Inside"; });

TEST(MappedFiles, AReplayChoosesItsShapeWithoutTheFile) {
  const TemporaryFolder folder;
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {1}).input("i", ElementType::int64, {1});
  graph.external("lengths", ElementType::int64, {kLarge}, "table");
  graph.node("Gather", {"lengths", "i"}, {"length"}).node("Expand", {"x", "length"}, {"y"}).output("y");
  overwrite(folder.path() / "model.onnx", graph.model());
  const std::vector<std::int64_t> lengths(kLarge, 3);
  overwrite(folder.path() / "table", std::as_bytes(std::span{lengths}));
  Session session{Model::load(Device::best(), folder.path() / "model.onnx")};
  for (const std::int64_t i : {0, 5000}) {
    const Tensors inputs{{"x", tensor_of({7})}, {"i", testing::tensor_of<std::int64_t>({1}, {i})}};
    EXPECT_EQ(floats_of(session.run(inputs).at("y")), Floats(3, 7));
    fs::resize_file(folder.path() / "table", 0);
  }
}

void read_past_the_end_of_another_mapping() {
  SharedBytes other;
  std::vector<std::shared_ptr<const WatchedFile>> watched;
  {
    const TemporaryFolder folder;
    const fs::path path = folder.path() / "file";
    overwrite(path, std::vector<std::byte>(kLarge * 4));
    std::signal(SIGBUS, [](int) { ::_exit(7); });
    keep_file(path, watched);
    other = map_file(path);
    fs::resize_file(path, 0);
  }
  ::_exit(std::to_integer<int>(other.bytes[0]));
}

TEST(MappedFiles, AnotherMappingsFaultReachesTheProgramsHandler) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(read_past_the_end_of_another_mapping(), ::testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace reprise::test
