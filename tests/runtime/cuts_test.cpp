// What shapes and branches cost at run time, counted at the driver table.
#include "runtime/models.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::ElementsAre;

/// y = 2 x, by way of a shape that is put together from x's.
OnnxGraph reshaped() {
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).initializer("first", indices({0})).initializer("one", indices({1}));
  graph.node("Shape", {"x"}, {"shape"}).node("Gather", {"shape", "first"}, {"n"});
  graph.node("Concat", {"one", "n"}, {"to"}, {{"axis", 0}}).node("Reshape", {"x", "to"}, {"row"});
  return graph.node("Add", {"row", "row"}, {"y"}).output("y");
}

/// The positive elements of x.
OnnxGraph positives() {
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).initializer("zero", number(0));
  return graph.node("Greater", {"x", "zero"}, {"is"}).node("Compress", {"x", "is"}, {"y"}).output("y");
}

/// y = table[at] if `test` holds, and otherwise -x as a row. The shapes differ, so the host must see the test.
OnnxGraph branching(OnnxGraph graph) {
  graph.input("x", float32, {2}).input("at", int64, {2}).initializer("table", list({10, 20, 30}));
  return graph
      .node("If", {"test"}, {"y"},
            {{"then_branch", OnnxGraph{}.node("Gather", {"table", "at"}, {"picked"}).output("picked")},
             {"else_branch", OnnxGraph{}
                                 .node("Neg", {"x"}, {"negated"})
                                 .node("Flatten", {"negated"}, {"row"}, {{"axis", 0}})
                                 .output("row")}})
      .output("y");
}

OnnxGraph branching_on_the_sum() {
  OnnxGraph graph;
  graph.initializer("zero", number(0)).node("ReduceSum", {"x"}, {"sum"}).node("Greater", {"sum", "zero"}, {"test"});
  return branching(graph);
}

OnnxGraph branching_on_a_step() {
  OnnxGraph graph;
  graph.input("step", int64, {}).initializer("zero", count(0)).node("Greater", {"step", "zero"}, {"test"});
  return branching(graph);
}

TEST(Shapes, ArithmeticOnThemCostsNoKernelAndNoWait) {
  Session session{load(reshaped())};
  const auto run = [&](const std::vector<float>& x) { return values(session.run({{"x", list(x)}}).at("y")); };
  EXPECT_THAT(run({1, 2, 3, 4, 5}), ElementsAre(2, 4, 6, 8, 10));
  EXPECT_THAT(run({4, 3, 2, 1}), ElementsAre(8, 6, 4, 2));
  const DriverCalls calls = calls_of([&] { EXPECT_THAT(run({5, 4, 3, 2, 1}), ElementsAre(10, 8, 6, 4, 2)); });
  EXPECT_EQ(calls.replays, 1);
  EXPECT_EQ(calls.waits, 1);
  EXPECT_EQ(calls.copies + calls.allocations + calls.instantiations + calls.modules, 0);
  EXPECT_EQ(session.prepare({{"x", {5}}}).kernel_count(), 1);
}

TEST(Shapes, NewOnesAllocateNothingAndReuseExecutables) {
  Session session{load(reshaped()), {.max_plans = 2}};
  const auto run = [&](std::int64_t length) {
    EXPECT_EQ(values(session.run({{"x", list(std::vector<float>(length, 1))}}).at("y")), std::vector<float>(length, 2));
  };
  for (std::int64_t length = 201; length < 220; length += 2) run(length);
  const DriverCalls calls = calls_of([&] {
    for (std::int64_t length = 221; length < 250; length += 2) run(length);
  });
  EXPECT_EQ(calls.allocations, 0);
  EXPECT_EQ(calls.instantiations, 0);
}

TEST(Cuts, ACountIsReadBackOnceAndIsNeverStale) {
  for (const bool use_graphs : {true, false}) {
    Session session{load(positives()), {.use_graphs = use_graphs}};
    const auto run = [&](const std::vector<float>& x) { return values(session.run({{"x", list(x)}}).at("y")); };
    EXPECT_THAT(run({1, -2, 3}), ElementsAre(1, 3));
    EXPECT_THAT(run({-1, -2, -3}), ElementsAre());
    EXPECT_THAT(run({4, 5, 6}), ElementsAre(4, 5, 6));
    const DriverCalls calls = calls_of([&] { EXPECT_THAT(run({-7, 8, 9}), ElementsAre(8, 9)); });
    EXPECT_EQ(calls.replays, use_graphs ? 2 : 0);
    EXPECT_EQ(calls.waits, 2);
    EXPECT_EQ(calls.copies + calls.allocations + calls.instantiations + calls.modules, 0);
  }
}

TEST(Cuts, MorePathsThanAPlanKeepsStayRightInFlatMemory) {
  // Output k is [k, 1] if x[k] is positive, and otherwise [k, -1].
  constexpr int kBranches = 8;
  OnnxGraph graph;
  Tensors inputs;
  graph.input("x", float32, {kBranches}).initializer("zero", number(0));
  for (int k = 0; k < kBranches; ++k) {
    const auto named = [k](const char* name) { return name + std::to_string(k); };
    const auto giving = [&](const char* name, float sign) {
      // Branches of one shape would need no cut.
      sign > 0 ? graph.input(named(name), float32, {2}) : graph.input(named(name), float32, {1, 2});
      inputs[named(name)] = tensor_of<float>(sign > 0 ? Shape{2} : Shape{1, 2}, {static_cast<float>(k), sign});
      return OnnxGraph{}.node("Identity", {named(name)}, {"chosen"}).output("chosen");
    };
    graph.initializer(named("at"), count(k)).node("Gather", {"x", named("at")}, {named("x")});
    graph.node("Greater", {named("x"), "zero"}, {named("is_up")});
    graph.node("If", {named("is_up")}, {named("y")},
               {{"then_branch", giving("up", 1)}, {"else_branch", giving("down", -1)}});
    graph.output(named("y"));
  }
  Session session{load(graph)};
  const auto sweep = [&] {
    for (int path = 0; path < 1 << kBranches; ++path) {
      std::vector<float> x(kBranches);
      for (int k = 0; k < kBranches; ++k) x[k] = (path >> k) % 2 == 0 ? -1 : 1;
      inputs["x"] = list(x);
      const Tensors results = session.run(inputs);
      for (int k = 0; k < kBranches; ++k)
        ASSERT_THAT(values(results.at("y" + std::to_string(k))), ElementsAre(k, x[k]));
    }
  };
  sweep();
  const GraphCacheStats before = graph_cache_stats();
  const DriverCalls calls = calls_of(sweep);
  EXPECT_EQ(calls.allocations + calls.modules, 0);
  EXPECT_GT(graph_cache_stats().hits, before.hits) << "some paths were to be forgotten";
}

TEST(Cuts, APlanFollowsItsDataAndAnOutputOfOneSizeStaysInPlace) {
  Plan plan = Session{load(branching_on_the_sum())}.prepare({}, {{"x", list({1, 2})}, {"at", indices({2, 0})}});
  const Stream stream{counted_device()};
  EXPECT_TRUE(plan.has_cuts());
  EXPECT_TRUE(plan.output<float>("y").empty());
  plan.replay(stream).wait();
  const std::span<const float> y = plan.output<float>("y");
  EXPECT_THAT(std::vector(y.begin(), y.end()), ElementsAre(30, 10));
  plan.input<float>("x")[0] = -5;
  plan.replay(Stream{counted_device()}).wait();
  EXPECT_THAT(std::vector(y.begin(), y.end()), ElementsAre(5, -2));

  Graph graph{counted_device()};
  EXPECT_THAT([&] { plan.add_to(graph); }, fails_with("y (If)"));
}

TEST(Cuts, OnlyTheBranchThatIsTakenCanFail) {
  Session session{load(branching_on_the_sum())};
  const auto run = [&](float x, std::int64_t at) {
    return values(session.run({{"x", list({x, x})}, {"at", indices({at, 0})}}).at("y"));
  };
  EXPECT_THAT(run(-1, 99), ElementsAre(1, 1));
  EXPECT_THAT([&] { run(1, 99); }, fails_with("picked (Gather): an index is out of range"));
  EXPECT_THAT(run(1, 1), ElementsAre(20, 10));
}

TEST(Cuts, AnAnswerThatCannotBeLoweredLeavesThePlanUsable) {
  OnnxGraph graph;
  graph.input("x", float32, {4}).input("to", int64, {2}).node("Reshape", {"x", "to"}, {"y"}).output("y");
  Plan plan = Session{load(graph)}.prepare();
  const auto shape_for = [&](std::int64_t rows, std::int64_t columns) {
    std::ranges::copy(Shape{rows, columns}, plan.input<std::int64_t>("to").begin());
    plan.replay(Stream{counted_device()}).wait();
    return plan.output_tensor("y").shape();
  };
  EXPECT_THAT(shape_for(4, 1), ElementsAre(4, 1));
  EXPECT_THAT([&] { shape_for(3, 3); }, fails_with("y (Reshape)"));
  EXPECT_THAT(shape_for(2, -1), ElementsAre(2, 2));
}

TEST(Assumptions, APlanServesEveryValueThatLeadsTheSameWay) {
  Session session{load(branching_on_a_step())};
  const auto run = [&](std::int64_t step) {
    return values(session.run({{"step", count(step)}, {"x", list({1, 2})}, {"at", indices({1, 1})}}).at("y"));
  };
  EXPECT_THAT(run(0), ElementsAre(-1, -2));
  EXPECT_THAT(run(1), ElementsAre(20, 20));
  const DriverCalls calls = calls_of([&] {
    EXPECT_THAT(run(2), ElementsAre(20, 20));
    EXPECT_THAT(run(-1), ElementsAre(-1, -2));
  });
  EXPECT_EQ(calls.waits, 2);
  EXPECT_EQ(calls.instantiations, 0);

  Plan plan = session.prepare({}, {{"step", count(1)}});
  const Stream stream{counted_device()};
  EXPECT_FALSE(plan.has_cuts());
  plan.input<std::int64_t>("step")[0] = 7;
  plan.replay(stream).wait();
  EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(10, 10));
  plan.input<std::int64_t>("step")[0] = 0;
  EXPECT_THAT([&] { plan.replay(stream); }, fails_with("'step' decides a shape or a branch"));
}

}  // namespace
}  // namespace reprise::testing
