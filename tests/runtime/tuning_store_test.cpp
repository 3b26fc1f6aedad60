#include <gmock/gmock.h>

#include <fstream>
#include <future>

#include "onnx/reader.hpp"
#include "runtime/tuning/store.hpp"
#include "support/onnx_writer.hpp"
#include "tests/driver/harness.hpp"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;
using compiler::Answers;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

onnx::Model model_with(const char* op, float weight = 1) {
  return onnx::read_model_bytes(testing::OnnxGraph{}
                                    .input("x", ElementType::float32, {1})
                                    .initializer("w", testing::tensor_of<float>({1}, {weight}))
                                    .node(op, {"x", "w"}, {"y"})
                                    .output("y")
                                    .model());
}

std::string text_in(const fs::path& path) {
  std::ifstream file{path};
  return {std::istreambuf_iterator<char>{file}, {}};
}

class TuningFiles : public ::testing::Test {
 protected:
  static TuningStore store(const ModelOptions& options = {}) { return {model_with("Add"), "GPU", "sm_90", options}; }

  const test::TemporaryFolder folder;
  const test::ScopedVariable variable{"REPRISE_CACHE_DIR", folder.path() / "cache"};
  const Answers some{{"subject", "option"}};
};

TEST_F(TuningFiles, BelongToOneGraphDeviceAndPrecision) {
  EXPECT_THAT(store().answers(), IsEmpty());
  store().keep(some);
  EXPECT_EQ(fs::status(folder.path() / "cache").permissions(), fs::perms::owner_all);
  EXPECT_EQ(store().answers(), some);
  EXPECT_EQ(TuningStore(model_with("Add", 2), "GPU", "sm_90", {}).answers(), some);
  EXPECT_THAT(TuningStore(model_with("Mul"), "GPU", "sm_90", {}).answers(), IsEmpty());
  EXPECT_THAT(TuningStore(model_with("Add"), "Another GPU", "sm_90", {}).answers(), IsEmpty());
  EXPECT_THAT(TuningStore(model_with("Add"), "GPU", "sm_80", {}).answers(), IsEmpty());
  EXPECT_THAT(store({.allow_tf32 = true}).answers(), IsEmpty());
  EXPECT_THAT(store({.use_tuning = false}).answers(), IsEmpty());
  EXPECT_EQ(store({.choices = {{"subject", "forced"}}}).answers(), (Answers{{"subject", "forced"}}));
}

// If this fails, users' results are no longer found.
TEST_F(TuningFiles, VersionOneIsFoundAndReadWhole) {
  const fs::path file = folder.path() / "cache/tuning/3912da800fa32d0d7997088468f13a80.json";
  fs::create_directories(file.parent_path());
  fs::permissions(folder.path() / "cache", fs::perms::owner_all);
  fs::copy_file(REPRISE_RUNTIME_DATA "/tuning-1.json", file);
  EXPECT_EQ(store().answers(),
            (Answers{{"contraction float16 1x128x384x384", "16x32, 4 waves"}, {"größe \"quoted\"", "ja"}}));
  EXPECT_EQ(store().keep(some), fs::canonical(file));
}

TEST_F(TuningFiles, KeepWhatAPersonHasAdded) {
  const fs::path file = folder.path() / "mine.json";
  std::ofstream{file} << "\xef\xbb\xbf{\"format\": \"reprise-tuning\",\r\n\"version\": 1, \"note\": \"night run\",\r\n"
                         "\"choices\": {\"old\": \"kept\", \"subject\": \"replaced\"}}\r\n";
  store({.tuning_file = file}).keep(some);
  EXPECT_EQ(store({.tuning_file = file}).answers(), (Answers{{"old", "kept"}, {"subject", "option"}}));
  EXPECT_THAT(text_in(file), HasSubstr("night run"));
  EXPECT_THAT(store().answers(), IsEmpty());
}

TEST_F(TuningFiles, WritersAtOneTimeLoseNothing) {
  std::vector<std::future<void>> writers(8);
  for (std::size_t writer = 0; writer < writers.size(); ++writer) {
    writers[writer] = std::async(std::launch::async, [writer] {
      for (std::size_t i = 0; i < 10; ++i) store().keep({{std::to_string(10 * writer + i), "option"}});
    });
  }
  for (std::future<void>& writer : writers) writer.get();
  EXPECT_EQ(store().answers().size(), 80);
}

TEST_F(TuningFiles, ADamagedOrNewerOneIsNamedAndLeftAlone) {
  const fs::path file = store().keep(some);
  const std::map<std::string, const char*> causes{
      {"", "not JSON"},
      {text_in(file).substr(0, 30), "not JSON"},
      {std::string(100'000, '['), "not JSON"},
      {std::string(100'000, '[') + std::string(100'000, ']'), "nested too deeply"},
      {"[]", "lacks \"format\""},
      {R"({"format": "reprise-tuning", "choices": {}})", "no version"},
      {R"({"format": "reprise-tuning", "version": 2})", "a later release"},
      {R"({"format": "reprise-tuning", "version": 18446744073709551615, "choices": {}})", "a later release"},
      {R"({"format": "reprise-tuning", "version": 1, "choices": {"subject": 3}})", "strings"}};
  for (const auto& [text, cause] : causes) {
    std::ofstream{file} << text;
    ::testing::internal::CaptureStderr();
    EXPECT_THAT(store().answers(), IsEmpty());
    EXPECT_THAT(::testing::internal::GetCapturedStderr(),
                ::testing::AllOf(HasSubstr(cause), HasSubstr(file.filename().string())));
    EXPECT_THAT([&] { store({.tuning_file = file}).answers(); }, ::testing::ThrowsMessage<Error>(HasSubstr(cause)));
    EXPECT_EQ(store({.tuning_file = store().keep(some)}).answers(), some);
    EXPECT_EQ(text_in(file), text);
  }
}

TEST_F(TuningFiles, ArePrivateAndNotTakenFromOthers) {
  const fs::path file = store().keep(some);
  EXPECT_EQ(fs::status(file.parent_path()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  // Earlier releases went by the umask, inside a folder that no one else can enter.
  fs::permissions(file.parent_path(), fs::perms::all);
  EXPECT_EQ(store().answers(), some);

  fs::permissions(folder.path() / "cache", fs::perms::others_exec, fs::perm_options::add);
  const std::string before = text_in(file);
  ::testing::internal::CaptureStderr();
  EXPECT_THAT(store().answers(), IsEmpty());
  EXPECT_EQ(store().keep({{"other", "option"}}), fs::path{});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::ContainsRegex("untuned.*not trusted.*this process only.*not trusted"));
  EXPECT_EQ(text_in(file), before);
}

TEST_F(TuningFiles, ACacheThatCannotBeWrittenIsAWarning) {
  std::ofstream{folder.path() / "cache"} << "a file";
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(store().keep(some), fs::path{});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("this process only"));
}

}  // namespace
}  // namespace reprise::runtime
