// What loops cost at run time, counted at the driver table. test_control_flow.py compares their results widely.
#include <numeric>

#include "core/cancellation.hpp"
#include "runtime/models.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::ElementsAre;

OnnxGraph loop_body() {
  return OnnxGraph{}.input("i", int64, {}).input("go", boolean, {}).input("sum", float32, {"n"});
}

/// Runs `body` from x, at most `steps` times. Its last state is y, and its rows are `all`.
OnnxGraph looping(const OnnxGraph& body, std::int64_t steps) {
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).initializer("steps", count(steps)).initializer("yes", truth(true));
  graph.initializer("one", number(1)).initializer("limit", number(100));
  return graph.node("Loop", {"steps", "yes", "x"}, {"y", "all"}, {{"body", body}}).output("y").output("all");
}

OnnxGraph counting(std::int64_t steps) {
  return looping(loop_body().node("Add", {"sum", "one"}, {"next"}).output("go").output("next").output("sum"), steps);
}

std::vector<float> counts(std::size_t size, float first) {
  std::vector<float> all(size);
  std::iota(all.begin(), all.end(), first);
  return all;
}

TEST(Loops, OfKnownLengthCompileTheirBodyOnceAndReadNothingBack) {
  std::size_t kernels = 0;
  for (const std::int64_t steps : {3, 4, 500}) {
    const Model model = load(counting(steps));
    Session session{model};
    session.run({{"x", list({0})}});
    Tensors results;
    const DriverCalls calls = calls_of([&] { results = session.run({{"x", list({7})}}); });
    EXPECT_THAT(values(results.at("y")), ElementsAre(7 + steps));
    EXPECT_EQ(values(results.at("all")), counts(steps, 7));
    EXPECT_EQ(calls.waits, 1);
    EXPECT_EQ(calls.copies, 0);
    EXPECT_FALSE(session.prepare({{"x", {1}}}).has_cuts());
    if (kernels == 0) kernels = model.compiled_kernels();
    EXPECT_LE(model.compiled_kernels(), kernels + 1);
  }
}

TEST(Loops, WhoseConditionTheHostCanFollowAreOfKnownLength) {
  OnnxGraph body = loop_body();
  body.input("done", int64, {})
      .node("Add", {"done", "three"}, {"further"})
      .node("Less", {"further", "length"}, {"more"});
  body.node("Add", {"sum", "x"}, {"next"}).output("more").output("next").output("further");
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).initializer("zero", count(0)).initializer("three", count(3));
  graph.initializer("yes", truth(true)).initializer("front", indices({0})).node("Size", {"x"}, {"length"});
  graph.node("Loop", {"", "yes", "x", "zero"}, {"y", "end"}, {{"body", body}})
      .node("Unsqueeze", {"end", "front"}, {"size"});
  const Model model = load(graph.node("ConstantOfShape", {"size"}, {"zeros"}).output("y").output("zeros"));
  Plan plan = Session{model}.prepare({}, {{"x", list(std::vector<float>(1000, 2))}});
  plan.replay(Stream{counted_device()}).wait();
  EXPECT_EQ(values(plan.output_tensor("y")), std::vector<float>(1000, 2 * 335));
  EXPECT_THAT(plan.output_tensor("zeros").shape(), ElementsAre(1002));
  EXPECT_FALSE(plan.has_cuts());
  EXPECT_GE(plan.kernel_count(), 334);
}

TEST(Loops, TooLongForOneGraphStillReadNothingBack) {
  constexpr std::int64_t kSteps = 66'000;
  OnnxGraph body = loop_body();
  body.node("Add", {"sum", "one"}, {"next"}).output("go").output("next");
  OnnxGraph graph;
  graph.input("x", float32, {1}).initializer("steps", count(kSteps)).initializer("one", number(1));
  Session session{load(graph.node("Loop", {"steps", "", "x"}, {"y"}, {{"body", body}}).output("y"))};
  const DriverCalls calls = calls_of([&] {
    EXPECT_THAT(values(session.run({{"x", list({2})}}).at("y")), ElementsAre(kSteps + 2));
  });
  EXPECT_GE(calls.replays, kSteps);
  EXPECT_LT(calls.waits, 20) << "making the plan takes a few";
}

TEST(Loops, WithAnExitInTheDataReplayOneGraphAndWaitOnceForEachStep) {
  OnnxGraph body = loop_body();
  body.node("Add", {"sum", "one"}, {"next"}).node("Less", {"next", "limit"}, {"more"});
  Session session{load(looping(body.output("more").output("next").output("next"), std::int64_t{1} << 62))};
  for (const float first : {-2400.0F, 99.0F, 90.0F}) {
    const Tensors results = session.run({{"x", list({first})}});
    EXPECT_THAT(values(results.at("y")), ElementsAre(100));
    EXPECT_EQ(values(results.at("all")), counts(static_cast<std::size_t>(100 - first), first + 1));
  }
  const DriverCalls calls = calls_of([&] { session.run({{"x", list({90})}}); });
  EXPECT_EQ(calls.waits, 10 + 1);
  EXPECT_EQ(calls.replays, 1 + 10 + 1);
  EXPECT_EQ(calls.allocations + calls.instantiations + calls.modules, 0);
}

TEST(Loops, InManyPiecesTakeMemoryInProportionToTheirLength) {
  // A run that can be cancelled is recorded in pieces, and each has its own ring of sizes.
  const CancellationScope scope{[] { return false; }};
  OnnxGraph model;
  model.input("x", float32, {"n"}).input("steps", int64, {}).initializer("one", number(1));
  const OnnxGraph body = loop_body().node("Add", {"sum", "one"}, {"next"}).output("go").output("next");
  model.node("Loop", {"steps", "", "x"}, {"y"}, {{"body", body}}).output("y");
  const auto pinned_bytes = [&](std::int64_t steps) {
    Session session{load(model)};
    const auto expect_sums = [&] {
      for (const std::int64_t taken : {steps, steps - 1}) {
        const Tensors results = session.run({{"x", list(counts(taken % 2 + 5, 0))}, {"steps", count(taken)}});
        EXPECT_EQ(values(results.at("y")), counts(taken % 2 + 5, taken));
      }
    };
    return calls_of(expect_sums).pinned_bytes;
  };
  EXPECT_LE(pinned_bytes(16'000), 9 * pinned_bytes(2'000));
}

TEST(Loops, ARowThatChangesItsShapeIsAnError) {
  OnnxGraph body = loop_body();
  body.node("Concat", {"sum", "sum"}, {"next"}, {{"axis", 0}}).node("ReduceSum", {"next"}, {"total"});
  body.node("Less", {"total", "limit"}, {"more"}).output("more").output("next").output("next");
  Session session{load(looping(body, 5))};
  EXPECT_THAT([&] { session.run({{"x", list({1})}}); }, fails_with("y (Loop): a scanned output changes its shape"));
  EXPECT_THAT(values(session.run({{"x", list({50})}}).at("all")), ElementsAre(50, 50));
}

TEST(Loops, AnIndexOutOfRangeInTheBodyNamesItsNode) {
  OnnxGraph body = loop_body();
  body.node("Gather", {"x", "i"}, {"picked"}).output("go").output("sum").output("picked");
  Session session{load(looping(body, 3))};
  EXPECT_THAT(values(session.run({{"x", list({4, 5, 6})}}).at("all")), ElementsAre(4, 5, 6));
  EXPECT_THAT([&] { session.run({{"x", list({4, 5})}}); }, fails_with("picked (Gather): an index is out of range"));
}

TEST(Scans, CompileTheirBodyOnceAndCanJoinAUsersGraph) {
  OnnxGraph body;
  body.input("sum", float32, {}).input("item", float32, {}).node("Add", {"sum", "item"}, {"next"});
  OnnxGraph model;
  model.input("x", float32, {"n"}).initializer("zero", number(0));
  model.node("Scan", {"zero", "x"}, {"total", "y"},
             {{"body", body.output("next").output("next")}, {"num_scan_inputs", 1}});
  const Model loaded = load(model.output("y"));
  const Plan plan = Session{loaded}.prepare({{"x", {300}}});
  EXPECT_LE(loaded.compiled_kernels(), 6);

  const Pinned<float> x{counted_device(), 300};
  const Pinned<float> y{counted_device(), 300};
  std::ranges::fill(x, 1.0F);
  Graph graph{counted_device()};
  plan.add_to(graph, {{"x", x}}, {{"y", y}});
  graph.instantiate().replay(Stream{counted_device()}).wait();
  EXPECT_EQ(std::vector(y.begin(), y.end()), counts(300, 1));
}

}  // namespace
}  // namespace reprise::testing
