// Each repro passes on a sound driver and fails with its fault injected. They run through the hip provider on the
// stand-in, where all of them apply. This process forks, so it opens no device itself.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>

#include "samples/repros/report.hpp"
#include "tests/driver/faults.hpp"

namespace repro {

void PrintTo(const Repro& repro, std::ostream* out) { *out << repro.name; }

namespace {

using namespace reprise::driver;
using ::testing::HasSubstr;

/// B07 fills the device's memory, which must not be the host's.
void give_64_mib(Table& hip) {
  static const auto allocate = hip.hipMalloc;
  static std::size_t left = 64 << 20;
  hip.hipMalloc = [](void** memory, std::size_t bytes) {
    if (bytes > left) return hipErrorOutOfMemory;
    left -= bytes;
    return allocate(memory, bytes);
  };
  hip.hipMemGetInfo = [](std::size_t* available, std::size_t* total) {
    *available = left;
    *total = 64 << 20;
    return hipSuccess;
  };
}

/// A copy that has lost its place overtakes a kernel only if it is quicker, which must not be left to the scheduler.
void hold_kernels_until_a_wait(Table& hip) {
  static const Table real = hip;
  static std::atomic<bool> is_held;
  hip.hipModuleLaunchKernel = [](hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                 unsigned by, unsigned bz, unsigned shared, hipStream_t stream, auto... rest) {
    is_held = true;
    real.hipLaunchHostFunc(
        stream, [](void*) { is_held.wait(true); }, nullptr);
    return real.hipModuleLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, rest...);
  };
  hip.hipStreamSynchronize = [](hipStream_t stream) {
    is_held = false;
    is_held.notify_all();
    return real.hipStreamSynchronize(stream);
  };
}

Settings on_stand_in() {
  ::setenv("REPRISE_HIP_PATH", STAND_IN_6, 1);
  const rlimit no_core_files{};
  ::setrlimit(RLIMIT_CORE, &no_core_files);
  return {.device = "hip", .time_limit = std::chrono::minutes{10}};
}

const Repro& named(std::string_view name) { return *std::ranges::find(catalogue(), name, &Repro::name); }

/// What each repro must say of its fault, so that it cannot fail for some other reason.
const std::map<std::string_view, std::pair<Status, const char*>> kSymptoms{
    {"B01a", {Status::fail, "hipGraphAddKernelNode gave hipErrorInvalidDeviceFunction"}},
    {"B01b", {Status::fail, "hipGraphAddKernelNode gave hipErrorInvalidValue"}},
    {"B01c", {Status::fail, "the number of runs is 0, not 1"}},
    {"B01d", {Status::fail, "hipModuleLaunchKernel gave hipErrorInvalidValue"}},
    {"B02", {Status::fail, "a node's output is 0, not 10"}},
    {"B03", {Status::fail, "what the child read behind a copy is 0, not 7"}},
    {"B04", {Status::fail, "after a new value is 1, not 2"}},
    {"B05", {Status::crash, "Abort"}},
    {"B06", {Status::fail, "2,000 updates of 32 nodes took 62 MiB"}},
    {"B07", {Status::fail, "after an update that reported success is 2, not 1"}},
    {"B08", {Status::fail, "hipErrorGraphExecUpdateFailure"}},
    {"B09", {Status::fail, "what a reader saw is 0, not 1"}},
    {"B10", {Status::fail, "a filled word is"}},
    {"B11", {Status::fail, "behind the copy read is 0, not 1"}},
    {"B12", {Status::fail, "the host node read is 0, not 42"}},
    {"B13", {Status::fail, "that saw one round is 0, not 1"}},
    {"B14", {Status::crash, "Abort"}},
    {"B15", {Status::fail, "the replay's result is"}},
    {"B16", {Status::hang, "no result after 3 s"}},
    {"B17", {Status::crash, "Abort"}},
    {"B18", {Status::fail, "after a spoilt capture is 2, not 0"}},
    {"B19", {Status::fail, "held 125 MiB"}},
    {"B21", {Status::fail, "left 200 descriptors open"}},
    {"B22", {Status::crash, "Abort"}},
    {"B23", {Status::fail, "blocks of a launch is 4, not 16777220"}},
    {"B25", {Status::fail, "the second program's output is 1, not 2"}},
    {"small-copy", {Status::fail, "what the kernel before the upload read is 1, not 0"}},
};

class EachRepro : public ::testing::TestWithParam<Repro> {
 protected:
  static Result run_it(bool has_fault) {
    const std::string_view name = GetParam().name;
    Settings settings = on_stand_in();
    if (has_fault && name == "B16") settings.time_limit = std::chrono::seconds{3};
    settings.wrap = [=](Table& hip, RtcTable& rtc) {
      if (name == "B07") give_64_mib(hip);
      if (name == "small-copy" && has_fault) hold_kernels_until_a_wait(hip);
      if (has_fault) name == "B25" ? reprise::test::inject_b25(rtc) : reprise::test::inject(name, hip);
    };
    return run_isolated(GetParam(), settings);
  }
};

TEST_P(EachRepro, PassesWithoutItsFault) {
  const Result result = run_it(false);
  EXPECT_EQ(result.status, Status::pass) << result.message << '\n' << result.output;
}

TEST_P(EachRepro, FailsWithItsFault) {
  const Result result = run_it(true);
  const auto& [status, words] = kSymptoms.at(GetParam().name);
  EXPECT_EQ(result.status, status) << result.output;
  EXPECT_THAT(result.message, HasSubstr(words));
}

INSTANTIATE_TEST_SUITE_P(, EachRepro, ::testing::ValuesIn(catalogue()), [](const auto& test) {
  std::string name{test.param.name};
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST(Repros, TroubleOfTheirOwnIsAnErrorAndNoFault) {
  const Repro broken{"X", Kind::ordinary, "", "", [] { throw std::runtime_error{"no compiler"}; }};
  const Result result = run_isolated(broken, on_stand_in());
  EXPECT_EQ(result.status, Status::error);
  EXPECT_EQ(result.message, "no compiler");

  Settings cramped = on_stand_in();
  cramped.wrap = [](Table& hip, RtcTable&) { give_64_mib(hip); };
  const Result starved = run_isolated(named("B11"), cramped);
  EXPECT_EQ(starved.status, Status::error);
  EXPECT_EQ(starved.message, "hipMalloc gave hipErrorOutOfMemory");
}

TEST(Reports, KeepADriversOutputAsText) {
  const std::vector<Result> results{{&named("B04"), Status::crash, "<\"&>", "]]>\x1b\xff"}};
  const std::string xml = junit({}, results);
  EXPECT_THAT(xml, HasSubstr(R"(failures="1" errors="0" skipped="0")"));
  EXPECT_THAT(xml, HasSubstr(R"(<failure message="crash: &#60;&#34;&#38;&#62;"/>)"));
  EXPECT_THAT(xml, HasSubstr(R"(<system-out>]]&#62;\x1b\xff</system-out>)"));
  EXPECT_THAT(json({}, results), HasSubstr("\"output\": \"]]>\\u001b\xef\xbf\xbd\""));
}

}  // namespace
}  // namespace repro
