// Each call of the kernel compiler fails in turn.
#include <gmock/gmock.h>

#include <set>

#include "driver/driver.hpp"
#include "module/compile.hpp"
#include "tests/driver/harness.hpp"

namespace reprise::test {
namespace {

using namespace driver;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

// An entry is a plain function, so these are global.
std::string_view failing_entry;
int programs = 0;

template <auto kMember>
void watch(RtcTable& table, std::string_view name) {
  static const auto real = table.*kMember;
  static const std::string_view entry = name;
  table.*kMember = [](auto... arguments) {
    const bool destroys = entry == "hiprtcDestroyProgram";
    if (entry == failing_entry && !destroys) return HIPRTC_ERROR_INTERNAL_ERROR;
    programs += (entry == "hiprtcCreateProgram" ? 1 : 0) - (destroys ? 1 : 0);
    const hiprtcResult result = real(arguments...);
    return entry == failing_entry ? HIPRTC_ERROR_INTERNAL_ERROR : result;
  };
}

TEST(EachCompilerCall, FailsByNameAndLeavesNothingInTheCache) {
  Compiler compiler = cpu::compiler();
  std::vector<std::string_view> entries;
#define WATCH(need, result, name, ...) watch<&RtcTable::name>(compiler.rtc, entries.emplace_back(#name));
  REPRISE_HIPRTC_ENTRIES(WATCH)
#undef WATCH

  std::set<std::string_view> harmless;
  for (const std::string_view entry : entries) {
    SCOPED_TRACE(entry);
    const TemporaryFolder cache;
    const auto compile = [&] {
      return compile_source(compiler, "cpu", "template <int> __global__ void nothing() {}",
                            {.instances = {"nothing<3>"}, .cache_dir = cache.path()});
    };
    failing_entry = entry;
    try {
      compile();
      harmless.insert(entry);
    } catch (const Error& error) {
      EXPECT_EQ(error.call(), entry);
      EXPECT_THAT(error.what(), HasSubstr(entry));
    }
    failing_entry = {};
    EXPECT_THAT(compile().symbols, ElementsAre(Pair("nothing<3>", HasSubstr("nothingILi3E"))));
    EXPECT_EQ(programs, 0);
  }
  EXPECT_THAT(harmless, ElementsAre("hiprtcDestroyProgram", "hiprtcGetProgramLog", "hiprtcGetProgramLogSize"));
}

}  // namespace
}  // namespace reprise::test
