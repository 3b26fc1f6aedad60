// This process forks, so it opens no device itself: another one makes the export.

#include "samples/repros/shrink.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "graph/repro/reader.hpp"
#include "graph/repro/writer.hpp"
#include "tests/driver/faults.hpp"
#include "tests/driver/harness.hpp"
#include "tests/repros/example.hpp"

namespace repro {
namespace {

using namespace reprise::driver;
using exported::Case;
using exported::Step;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kDevice = "cpu:gfx942";

Settings with(const std::function<void(Table&)>& fault) {
  const rlimit no_core_files{};
  ::setrlimit(RLIMIT_CORE, &no_core_files);
  return {kDevice, std::chrono::minutes{10}, [=](Table& hip, RtcTable&) { fault(hip); }};
}

Settings sound() {
  return with([](Table&) {});
}

const Case& example() {
  static const reprise::test::TemporaryFolder folder;
  static const Case graph = [] {
    const Repro exporting{
        .reproduce = [] { reprise::test::example_graph(reprise::Device::open(kDevice)).export_repro(folder.path()); }};
    const Result result = run_isolated(exporting, sound());
    EXPECT_EQ(result.status, Status::pass) << result.output;
    return exported::Reader::read(folder.path());
  }();
  return graph;
}

Failing shrunk(const Settings& settings, Status expected) {
  const Result result = run_isolated(example(), settings);
  EXPECT_EQ(result.status, expected) << result.output;
  return shrink({example(), result}, settings, [](std::size_t) {});
}

std::vector<std::size_t> numbers_of(const Case& graph) {
  std::vector<std::size_t> numbers(graph.steps.size());
  std::ranges::transform(graph.steps, numbers.begin(), &Step::number);
  return numbers;
}

TEST(Shrink, LeavesTwoNodesThatShareAKernel) {
  const Settings faulty = with([](Table& hip) { reprise::test::inject("B02", hip); });
  const reprise::test::TemporaryFolder folder;
  exported::write_folder(shrunk(faulty, Status::fail).graph, folder.path());
  const Case least = exported::Reader::read(folder.path());
  ASSERT_EQ(least.steps.size(), 2);
  EXPECT_EQ(least.steps[0].symbol, least.steps[1].symbol);
  EXPECT_THAT(least.steps[1].after, ElementsAre(0));
  EXPECT_EQ(least.modules.size(), 1);
  EXPECT_LE(least.buffers.size(), 4);
  EXPECT_THAT(run_isolated(least, faulty).message, HasSubstr("plain launches give"));
  EXPECT_EQ(run_isolated(least, sound()).status, Status::pass);
}

TEST(Shrink, CountsACrashOnlyIfThePlainLaunchesRan) {
  // Any graph crashes, and so do plain launches of fewer than three nodes.
  const Settings faulty = with([](Table& hip) {
    static const Table real = hip;
    static std::size_t launches = 0;
    hip.hipModuleLaunchKernel = [](auto... all) { return ++launches, real.hipModuleLaunchKernel(all...); };
    hip.hipDeviceSynchronize = [] {
      if (launches == 1 || launches == 2) std::abort();
      return real.hipDeviceSynchronize();
    };
    hip.hipGraphInstantiate = [](auto...) -> hipError_t { std::abort(); };
  });
  const Case least = shrunk(faulty, Status::crash).graph;
  ASSERT_EQ(least.steps.size(), 3);
  const Result fewer = run_isolated(only(least, {true, true, false}), faulty);
  EXPECT_EQ(fewer.status, Status::error);
  EXPECT_THAT(fewer.message, HasSubstr("the plain launches failed: Abort"));
}

TEST(Shrink, BridgesEdgesAndKeepsConditionalsWhole) {
  using enum Step::Kind;
  Case graph{.buffers = {{.size = 4}, {.size = 8}}};
  const auto add = [&](Step::Kind kind, std::vector<std::size_t> after) {
    graph.steps.push_back({.kind = kind, .number = graph.steps.size(), .after = std::move(after), .condition = {1, 0}});
  };
  add(host, {});
  add(host, {});
  add(run_if, {0, 1});
  add(host, {2});
  add(end, {3});
  add(host, {4});

  const Case unwrapped = only(graph, {true, true, false, true, true, true});
  EXPECT_THAT(numbers_of(unwrapped), ElementsAre(0, 1, 3, 5));
  EXPECT_THAT(unwrapped.steps[2].after, ElementsAre(0, 1));
  EXPECT_THAT(unwrapped.steps[3].after, ElementsAre(2));
  EXPECT_TRUE(unwrapped.buffers.empty());

  const Case emptied = only(graph, {false, true, true, false, false, false});
  EXPECT_THAT(numbers_of(emptied), ElementsAre(1, 2, 4));
  ASSERT_EQ(emptied.buffers.size(), 1);
  EXPECT_EQ(emptied.buffers[emptied.steps[1].condition.buffer].size, 8);
}

TEST(Shrink, KeepsWhatAModulesVariablesPointAt) {
  using enum exported::Buffer::Kind;
  const exported::Value to_last{exported::share("12345678"), {{0, {2, 0}}}};
  const Case graph{.modules = {exported::share("unused"), exported::share("used")},
                   .buffers = {{.kind = variable, .size = 4, .module = 0},
                               {.kind = variable, .size = 8, .ranges = {{0, to_last}}, .module = 1},
                               {.kind = device, .size = 16}},
                   .steps = {{.kind = Step::Kind::kernel, .module = 0}, {.kind = Step::Kind::kernel, .module = 1}}};
  const Case smaller = only(graph, {false, true});
  ASSERT_EQ(smaller.modules.size(), 1);
  EXPECT_EQ(*smaller.modules.at(smaller.steps[0].module), "used");
  ASSERT_EQ(smaller.buffers.size(), 2);
  EXPECT_EQ(smaller.buffers[0].module, 0);
  EXPECT_EQ(smaller.buffers.at(smaller.buffers[0].ranges[0].value.pointers[0].target.buffer).size, 16);
}

}  // namespace
}  // namespace repro
