#include "runtime/models.hpp"
#include "tests/repros/imported.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using repro::exported::Step;
using ::testing::Contains;
using ::testing::IsSupersetOf;
using ::testing::Not;

class PlanExport : public ::testing::Test {
 protected:
  static Model model_of(const OnnxGraph& graph) { return Model::from_bytes(test::device(), graph.model()); }
  static void set(Plan& plan, const std::vector<float>& x) { std::ranges::copy(x, plan.input<float>("x").begin()); }

  /// The pinned memory after a replay of the plan's export. That must pass too.
  std::vector<float> replayed(const Plan& plan) {
    const test::TemporaryFolder folder;
    plan.export_repro(folder.path());
    test::Imported imported{folder.path()};
    breaks = std::ranges::count(imported.graph.steps, Step::Kind::host, &Step::kind);
    EXPECT_EQ(imported.verdict().message, "not reproduced in 5 replays");
    return imported.replayed_pinned<float>();
  }

  const Stream stream{test::device()};
  std::ptrdiff_t breaks = 0;
};

TEST_F(PlanExport, HoldsTheWeightsAndTheInputs) {
  OnnxGraph graph;
  graph.input("x", float32, {1, 2}).initializer("w", tensor_of<float>({2, 2}, {1, 2, 3, 4}));
  Session session{model_of(graph.node("MatMul", {"x", "w"}, {"p"}).node("Neg", {"p"}, {"y"}).output("y"))};
  Plan plan = session.prepare();
  set(plan, {10, 100});
  EXPECT_THAT(replayed(plan), IsSupersetOf({-310.0F, -420.0F}));
  EXPECT_EQ(breaks, 0);
}

TEST_F(PlanExport, HoldsTheStateBehindQueuedRuns) {
  OnnxGraph graph;
  graph.input("x", float32, {1}).input("sum", float32, {1}).node("Add", {"sum", "x"}, {"next"});
  graph.node("Neg", {"next"}, {"y"}).output("next").output("y");
  Plan plan = Session{model_of(graph), {.state = {{"next", "sum"}}}}.prepare({}, {{"sum", list({1})}});
  set(plan, {10});
  plan.replay(stream);
  plan.replay(stream);
  EXPECT_THAT(replayed(plan), Contains(-31));
  EXPECT_EQ(plan.output<float>("y")[0], -21);
}

TEST_F(PlanExport, WithCutsHoldsTheLastRunsBranch) {
  OnnxGraph graph;
  graph.input("x", float32, {2}).initializer("zero", number(0));
  graph.node("ReduceSum", {"x"}, {"sum"}).node("Greater", {"sum", "zero"}, {"test"});
  // The branches' shapes differ, so the host must choose.
  graph.node("If", {"test"}, {"y"},
             {{"then_branch", OnnxGraph{}.node("ReduceProd", {"x"}, {"product"}).output("product")},
              {"else_branch", OnnxGraph{}.node("Neg", {"x"}, {"negated"}).output("negated")}});
  Session session{model_of(graph.output("y"))};
  Plan plan = session.prepare();
  ASSERT_TRUE(plan.has_cuts());
  EXPECT_THAT([&] { replayed(plan); }, fails_with("must run before it is exported"));

  set(plan, {2, 3});
  plan.replay(stream).wait();
  set(plan, {5, 7});
  EXPECT_THAT(replayed(plan), ::testing::AllOf(Contains(35), Not(Contains(-5))));
  set(plan, {-2, -3});
  plan.replay(stream).wait();
  set(plan, {-11, -13});
  EXPECT_THAT(replayed(plan), ::testing::AllOf(IsSupersetOf({11.0F, 13.0F}), Not(Contains(143))));
  EXPECT_EQ(breaks, 1);
}

/// Counts from x up to 100. With `has_rows`, the size of an output depends on the data, so the host runs the loop.
OnnxGraph counting(bool has_rows) {
  OnnxGraph body;
  body.input("i", int64, {}).input("go", boolean, {}).input("sum", float32, {1});
  body.node("Add", {"sum", "one"}, {"next"}).node("Less", {"next", "limit"}, {"more"}).output("more").output("next");
  OnnxGraph graph;
  graph.input("x", float32, {1}).initializer("steps", count(std::int64_t{1} << 62)).initializer("yes", truth(true));
  graph.initializer("one", number(1)).initializer("limit", number(100));
  if (!has_rows) return graph.node("Loop", {"steps", "yes", "x"}, {"y"}, {{"body", body}}).output("y");
  graph.node("Loop", {"steps", "yes", "x"}, {"y", "all"}, {{"body", body.output("next")}});
  return graph.output("y").output("all");
}

TEST_F(PlanExport, RunsALoopOnTheDeviceToItsEnd) {
  Plan plan = Session{model_of(counting(false))}.prepare();
  ASSERT_FALSE(plan.has_cuts());
  set(plan, {90.5});
  EXPECT_THAT(replayed(plan), Contains(100.5));
}

TEST_F(PlanExport, HoldsEachSegmentOfAHostsLoopOnce) {
  Session session{model_of(counting(true))};
  Plan plan = session.prepare();
  ASSERT_TRUE(plan.has_cuts());
  for (const float x : {99.0F, 90.0F}) {
    set(plan, {x});
    plan.replay(stream).wait();
  }
  set(plan, {20});
  // The first pass is a segment of its own, and all later ones share another.
  EXPECT_THAT(replayed(plan), Contains(22));
  EXPECT_EQ(breaks, 3);
}

}  // namespace
}  // namespace reprise::testing
