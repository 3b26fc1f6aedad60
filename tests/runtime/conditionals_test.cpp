// If and Loop on data, where the device tests the condition.
#include <chrono>

#include "core/cancellation.hpp"
#include "runtime/models.hpp"
#include "runtime/prepared_plan.hpp"
#include "runtime/profile.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::ElementsAre;

OnnxGraph with_sum() {
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).initializer("zero", number(0)).initializer("one", number(1));
  graph.initializer("limit", number(100)).initializer("yes", truth(true));
  return graph.node("ReduceSum", {"x"}, {"sum"}, {{"keepdims", 0}}).node("Greater", {"sum", "zero"}, {"test"});
}

OnnxGraph& add_if(OnnxGraph& graph, const OnnxGraph& then_branch, const OnnxGraph& else_branch, const char* result) {
  return graph.node("If", {"test"}, {result}, {{"then_branch", then_branch}, {"else_branch", else_branch}});
}

OnnxGraph unary(const char* op, const char* from, const char* to) {
  return OnnxGraph{}.node(op, {from}, {to}).output(to);
}

/// Adds the iteration number to the state while its sum is below the limit.
OnnxGraph growing_body() {
  OnnxGraph body;
  body.input("i", int64, {}).input("go", boolean, {}).input("state", float32, {"n"});
  body.node("Cast", {"i"}, {"step"}, {{"to", 1}}).node("Add", {"state", "step"}, {"next"});
  body.node("ReduceSum", {"next"}, {"total"}, {{"keepdims", 0}}).node("Less", {"total", "limit"}, {"more"});
  return body.output("more").output("next");
}

OnnxGraph growing(OnnxGraph graph = with_sum(), const char* steps = "", const char* condition = "yes") {
  return graph.node("Loop", {steps, condition, "x"}, {"y"}, {{"body", growing_body()}}).output("y");
}

std::vector<float> run(Session& session, const std::vector<float>& x) {
  return values(session.run({{"x", list(x)}}).at("y"));
}

TEST(OnDevice, AnIfAndALoopJoinAUsersGraph) {
  OnnxGraph model = with_sum();
  add_if(model, unary("Identity", "x", "same"), unary("Neg", "x", "negated"), "start");
  model.node("Loop", {"", "yes", "start"}, {"y"}, {{"body", growing_body()}}).output("y");
  const Plan plan = Session{load(model)}.prepare({{"x", {2}}});
  ASSERT_FALSE(plan.has_cuts());

  const Pinned<float> x{counted_device(), 2}, y{counted_device(), 2};
  Graph graph{counted_device()};
  plan.add_to(graph, {{"x", x}}, {{"y", y}});
  Executable executable = graph.instantiate();
  for (const auto& [first, result] : {std::pair{1.0F, 56.0F}, {-40.0F, 50.0F}, {70.0F, 70.0F}}) {
    std::ranges::fill(x, first);
    executable.replay(Stream{counted_device()}).wait();
    EXPECT_THAT(y.span(), ElementsAre(result, result));
  }
}

TEST(OnDevice, ALoopWaitsFarLessOftenThanItSteps) {
  Session session{load(growing())};
  run(session, {0});
  const DriverCalls calls = calls_of([&] { EXPECT_THAT(run(session, {-19'800}), ElementsAre(100)); });
  EXPECT_LE(calls.waits, counted_device().info().architecture.starts_with("gfx") ? 20 : 1);
  EXPECT_EQ(calls.allocations + calls.instantiations + calls.modules, 0);
  for (const std::size_t size : {3, 4, 9}) EXPECT_EQ(run(session, std::vector(size, 99.0F)), std::vector(size, 99.0F));
}

TEST(OnDevice, TheTripCountAndTheFirstConditionMayBeData) {
  OnnxGraph graph = with_sum();
  Session session{load(growing(graph.node("Cast", {"sum"}, {"steps"}, {{"to", 7}}), "steps", "test"))};
  EXPECT_THAT(run(session, {4, 0}), ElementsAre(10, 6));
  EXPECT_THAT(run(session, {0.5, 0}), ElementsAre(0.5, 0));
  EXPECT_THAT(run(session, {-3, 0}), ElementsAre(-3, 0));
  EXPECT_THAT(run(session, {90, 0}), ElementsAre(96, 6));
  EXPECT_FALSE(session.prepare({{"x", {2}}}).has_cuts());
}

TEST(OnDevice, WhatABranchComputesIsNotReadAfterItWasSkipped) {
  OnnxGraph inner;
  inner.node("Softmax", {"x"}, {"soft"}).node("Loop", {"", "yes", "soft"}, {"grown"}, {{"body", growing_body()}});
  inner.node("Add", {"grown", "soft"}, {"both"}).output("both");
  OnnxGraph graph = with_sum();
  add_if(graph, inner, unary("Neg", "x", "negated"), "chosen");
  Session session{load(graph.node("Softmax", {"x"}, {"again"}).node("Add", {"chosen", "again"}, {"y"}).output("y"))};
  EXPECT_THAT(run(session, {1, 1}), ElementsAre(56.5, 56.5));
  EXPECT_THAT(run(session, {-200, 0}), ElementsAre(200, 1));
}

TEST(OnDevice, OnlyTheBranchThatIsTakenCanFail) {
  OnnxGraph picking;
  picking.node("Cast", {"x"}, {"at"}, {{"to", 7}}).node("Gather", {"x", "at"}, {"picked"}).output("picked");
  OnnxGraph graph = with_sum();
  Session session{load(add_if(graph, picking, unary("Neg", "x", "negated"), "y").output("y"))};
  EXPECT_THAT(run(session, {-99, 1}), ElementsAre(99, -1));
  EXPECT_THAT([&] { run(session, {99, 1}); }, fails_with("picked (Gather): an index is out of range"));
  EXPECT_THAT(run(session, {1, 0}), ElementsAre(0, 1));
  EXPECT_FALSE(session.prepare({{"x", {2}}}).has_cuts());
}

TEST(OnDevice, BranchesOfOtherShapesOrWithAnErrorStillTakeACut) {
  const OnnxGraph doubled = OnnxGraph{}.node("Concat", {"x", "x"}, {"two"}, {{"axis", 0}}).output("two");
  const OnnxGraph invalid =
      OnnxGraph{}.initializer("to", indices({7})).node("Reshape", {"x", "to"}, {"odd"}).output("odd");
  for (const OnnxGraph& other : {doubled, invalid}) {
    OnnxGraph graph = with_sum();
    Session session{load(add_if(graph, unary("Neg", "x", "negated"), other, "y").output("y"))};
    EXPECT_THAT(run(session, {2, 1}), ElementsAre(-2, -1));
    EXPECT_TRUE(session.prepare({{"x", {2}}}).has_cuts());
  }
}

TEST(OnDevice, AnIfInALoopOfAnyLengthFollowsEachIteration) {
  OnnxGraph body;
  body.input("state", float32, {}).input("item", float32, {}).node("Greater", {"item", "zero"}, {"test"});
  add_if(body, OnnxGraph{}.node("Add", {"state", "item"}, {"added"}).output("added"), unary("Neg", "state", "flipped"),
         "next");
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).initializer("zero", number(0));
  Session session{load(graph
                           .node("Scan", {"zero", "x"}, {"last", "y"},
                                 {{"body", body.output("next").output("next")}, {"num_scan_inputs", 1}})
                           .output("y"))};
  EXPECT_THAT(run(session, {1, 2, 0, 5, 0, 0, 1}), ElementsAre(1, 3, -3, 2, -2, 2, 3));
  EXPECT_THAT(run(session, {0, 4, 0, 1, 1}), ElementsAre(0, 4, -4, -3, -2));
}

TEST(OnDevice, ALoopPastItsLimitFailsThatRunAlone) {
  const Model model = Model::from_bytes(counted_device(), growing().model(), {.limits = {.loop_iterations = 15}});
  Session session{model};
  EXPECT_THAT(run(session, {0}), ElementsAre(105));
  EXPECT_THAT([&] { run(session, {-6}); }, fails_with("y (Loop): the loop takes 16 steps or more"));
  EXPECT_THAT(run(session, {0}), ElementsAre(105));
}

TEST(OnDevice, AnInnerLoopsStepsAddUpOverTheRun) {
  OnnxGraph outer;
  outer.input("j", int64, {}).input("on", boolean, {}).input("held", float32, {"n"});
  outer.node("Sub", {"held", "limit"}, {"low"}).node("Loop", {"", "yes", "low"}, {"high"}, {{"body", growing_body()}});
  outer.node("ReduceSum", {"high"}, {"all"}, {{"keepdims", 0}}).node("Greater", {"all", "zero"}, {"again"});
  OnnxGraph graph = with_sum();
  graph.node("Loop", {"", "yes", "x"}, {"y"}, {{"body", outer.output("again").output("high")}}).output("y");
  Session session{Model::from_bytes(counted_device(), graph.model(), {.limits = {.loop_iterations = 100}})};
  EXPECT_THAT([&] { run(session, {0, 0}); }, fails_with("high (Loop): the loop takes 101 steps or more"));
}

TEST(OnDevice, AnIndexOutOfRangeEndsTheLoopAndNoLaterOne) {
  OnnxGraph body;
  body.input("i", int64, {}).input("go", boolean, {}).input("state", float32, {});
  body.node("Gather", {"x", "i"}, {"picked"}).node("Add", {"state", "picked"}, {"next"});
  body.node("Less", {"next", "limit"}, {"more"}).output("more").output("next");
  OnnxGraph model = with_sum();
  model.node("Loop", {"", "yes", "zero"}, {"y"}, {{"body", body}}).output("y");
  Plan plan =
      Session{Model::from_bytes(counted_device(), model.model(), {.limits = {.loop_iterations = SIZE_MAX}})}.prepare(
          {{"x", {3}}});
  const Pinned<float> x{counted_device(), 3}, y{counted_device(), 1};
  Graph graph{counted_device()};
  plan.add_to(graph, {{"x", x}}, {{"y", y}});
  Executable executable = graph.instantiate();
  for (const float value : {0.0F, 40.0F}) {
    std::ranges::fill(x, value);
    executable.replay(Stream{counted_device()}).wait();
  }
  EXPECT_EQ(y[0], 120);
  EXPECT_THAT([&] { plan.check(); }, fails_with("picked (Gather): an index is out of range"));
}

TEST(OnDevice, AnEndlessLoopCanBeCancelled) {
  Session session{Model::from_bytes(counted_device(), growing().model(), {.limits = {.loop_iterations = SIZE_MAX}})};
  int questions_left = -1;
  const CancellationScope scope{[&] { return questions_left > 0 && --questions_left == 0; }};
  EXPECT_THAT(run(session, {0}), ElementsAre(105));
  questions_left = 5;
  EXPECT_THROW(run(session, {-1e30F}), Cancelled);
  EXPECT_THAT(run(session, {0}), ElementsAre(105));
}

TEST(OnDevice, AProfileTimesALoopAsAWhole) {
  const Plan plan = Session{load(growing())}.prepare({{"x", {1}}});
  const auto steps = runtime::profile(runtime::prepared_plan_of(plan).executor(), std::chrono::milliseconds{1});
  EXPECT_EQ(std::ranges::count(steps, "while", &runtime::ProfileStep::kind), 1);
}

}  // namespace
}  // namespace reprise::testing
