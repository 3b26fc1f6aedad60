#include "runtime/models.hpp"
#include "runtime/prepared_plan.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::ElementsAre;

/// next = y = sum + {10, 20}[at]
Model accumulator() {
  OnnxGraph graph;
  graph.input("at", int64, {1}).input("sum", float32, {1}).initializer("table", list({10, 20}));
  graph.node("Gather", {"table", "at"}, {"step"}).node("Add", {"sum", "step"}, {"next"});
  return load(graph.node("Identity", {"next"}, {"y"}).output("next").output("y"));
}

/// x joins the cache, and a counter counts the runs; y is the counter times the cache.
Model recorder() {
  OnnxGraph graph;
  graph.input("x", float32, {"n"})
      .input("past", float32, {"m"})
      .input("runs", float32, {})
      .initializer("one", number(1));
  graph.node("Concat", {"past", "x"}, {"present"}, {{"axis", 0}}).node("Add", {"runs", "one"}, {"more"});
  return load(graph.node("Mul", {"present", "more"}, {"y"}).output("y").output("present").output("more"));
}

SessionOptions summing() { return {.state = {{"next", "sum"}}}; }
SessionOptions recording() { return {.state = {{"present", "past"}, {"more", "runs"}}}; }

TEST(State, StartsAtZeroAdvancesOncePerRunAndResets) {
  Session session{accumulator(), summing()};
  const auto run = [&](std::int64_t at) { return values(session.run({{"at", indices({at})}}).at("y")); };
  EXPECT_THAT(run(0), ElementsAre(10));
  EXPECT_THAT(run(1), ElementsAre(30));
  EXPECT_THAT([&] { run(2); }, fails_with("out of range"));
  EXPECT_THAT(run(0), ElementsAre(40));
  session.prepare().replay(Stream{counted_device()}).wait();
  EXPECT_THAT(run(0), ElementsAre(50));

  const Tensors results = session.run({{"at", indices({0})}, {"sum", list({1})}});
  EXPECT_THAT(values(results.at("y")), ElementsAre(11));
  EXPECT_FALSE(results.contains("next"));
  EXPECT_THAT([&] { session.run({{"at", indices({0})}, {"sum", list({1, 2})}}); }, fails_with("must have the shape"));
  EXPECT_THAT(run(0), ElementsAre(21));
  session.reset();
  EXPECT_THAT(run(1), ElementsAre(20));
}

TEST(State, MayGrowAndOnePartMayBeReplaced) {
  Session session{recorder(), recording()};
  EXPECT_THAT([&] { session.run({{"x", list({1})}}); }, fails_with("'past' open"));
  EXPECT_THAT(values(session.run({{"x", list({1})}, {"past", list({})}}).at("y")), ElementsAre(1));
  const std::vector<float> ones(50, 1);
  for (int run = 2; run < 12; ++run)
    EXPECT_EQ(values(session.run({{"x", list(ones)}}).at("y")), std::vector<float>(50 * (run - 1) + 1, run));
  EXPECT_THAT(values(session.run({{"x", list({1})}, {"past", list({2})}}).at("y")), ElementsAre(24, 12));
  session.reset();
  EXPECT_THAT(values(session.run({{"x", list({5})}, {"past", list({})}}).at("y")), ElementsAre(5));
  EXPECT_THAT([&] { session.prepare({{"x", {1}}, {"past", {3}}}); }, fails_with("use Session::run"));
}

TEST(State, OfAPlanAdvancesInsideItsOneGraph) {
  Plan plan = Session{accumulator(), summing()}.prepare({}, {{"sum", list({1})}});
  const Stream stream{counted_device()};
  const DriverCalls calls = calls_of([&] {
    plan.replay(stream);
    plan.replay(stream).wait();
  });
  EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(21));
  EXPECT_EQ(calls.replays, 2);
  EXPECT_EQ(calls.copies, 0);

  plan.input<std::int64_t>("at")[0] = 5;
  EXPECT_THAT([&] { plan.replay(stream).wait(); }, fails_with("out of range"));
  plan.input<std::int64_t>("at")[0] = 1;
  plan.launch(stream).wait();
  EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(41));

  Graph graph{counted_device()};
  plan.add_to(graph);
  graph.instantiate().replay(stream).wait();
  EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(61));
  plan.reset(stream);
  plan.replay(Stream{counted_device()}).wait();
  EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(21));

  EXPECT_THAT([&] { plan.output_tensor("next"); }, fails_with("stays on the device"));
  EXPECT_THAT([&] { plan.add_to(graph, {{"sum", Buffer<float>{counted_device(), 1}}}); }, fails_with("is state"));
}

/// The accumulator inside a user's graph.
class EmbeddedState : public ::testing::Test {
 protected:
  EmbeddedState() {
    Graph graph{counted_device()};
    plan_.add_to(graph, {}, {}, failed_);
    executable_ = graph.instantiate();
  }

  float run(std::int64_t at) {
    plan_.input<std::int64_t>("at")[0] = at;
    executable_->replay(stream_).wait();
    return plan_.output<float>("y")[0];
  }

  Stream stream_{counted_device()};
  Plan plan_ = Session{accumulator(), summing()}.prepare();
  Memory failed_ = Buffer<std::int32_t>{counted_device(), 1};
  std::optional<Executable> executable_;
};

TEST_F(EmbeddedState, PassesOverAFailedRunAndStillReportsIt) {
  Graph graph{counted_device()};
  plan_.add_to(graph);
  executable_ = graph.instantiate();
  EXPECT_EQ(run(0), 10);
  run(2);
  EXPECT_EQ(run(1), 30);
  EXPECT_EQ(run(1), 50);
  EXPECT_THAT([&] { plan_.check(); }, fails_with("step (Gather): an index is out of range"));
  plan_.check();
  EXPECT_EQ(run(0), 60);
}

TEST_F(EmbeddedState, AndItsFailureAreClearedByAReset) {
  run(1);
  run(2);
  plan_.reset(stream_);
  plan_.check();
  EXPECT_EQ(run(0), 10);
  EXPECT_EQ(run(0), 20);

  plan_.input<std::int64_t>("at")[0] = 2;
  executable_->replay(stream_);
  plan_.reset(stream_);
  stream_.wait();
  plan_.check();
  run(2);
  EXPECT_THAT([&] { plan_.check(); }, fails_with("out of range"));
}

TEST_F(EmbeddedState, TellsLaterNodesWhetherTheirRunFailed) {
  ASSERT_TRUE(plan_.can_fail());
  for (const std::int64_t at : {0, 2, 1, -3, -2}) {
    run(at);
    std::int32_t failed = 0;
    stream_.download(failed_, std::as_writable_bytes(std::span{&failed, 1}));
    EXPECT_EQ(failed != 0, at == 2 || at == -3) << at;
  }
  Graph graph{counted_device()};
  EXPECT_THAT([&] { plan_.add_to(graph, {}, {}, Buffer<double>{counted_device(), 1}); }, fails_with("one int32"));
}

TEST(State, AdvancesAfterAFailedReplayThatNobodyWaitedFor) {
  Plan plan = Session{accumulator(), summing()}.prepare();
  const Stream stream{counted_device()};
  for (const std::int64_t at : {0, 2, 1}) {
    plan.input<std::int64_t>("at")[0] = at;
    plan.replay(stream);
    stream.wait();
  }
  EXPECT_THAT([&] { plan.launch(stream).wait(); }, fails_with("out of range"));
  plan.replay(stream).wait();
  EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(70));
}

TEST(State, IsNotFrozenByAFailureBehindACutThatReadsNothingBack) {
  OnnxGraph body;
  body.input("i", int64, {}).input("go", boolean, {}).input("part", float32, {1});
  body.node("Neg", {"part"}, {"turned"}).output("go").output("turned");
  OnnxGraph graph;
  graph.input("at", int64, {1}).input("sum", float32, {1}).initializer("table", list({10, 20}));
  graph.initializer("steps", count(66'000)).node("Gather", {"table", "at"}, {"step"});
  graph.node("Loop", {"steps", "", "sum"}, {"same"}, {{"body", body}}).node("Add", {"same", "step"}, {"next"});
  Plan plan = Session{load(graph.node("Identity", {"next"}, {"y"}).output("next").output("y")), summing()}.prepare();
  ASSERT_TRUE(plan.has_cuts());
  const Stream stream{counted_device()};
  const auto run = [&](std::int64_t at) {
    plan.input<std::int64_t>("at")[0] = at;
    plan.replay(stream);
    stream.wait();
    return values(plan.output_tensor("y"));
  };
  run(2);
  EXPECT_THAT([&] { run(1); }, fails_with("out of range"));
  EXPECT_THAT(run(1), ElementsAre(20));
  EXPECT_THAT(run(0), ElementsAre(30));
}

TEST(State, OfAModelThatCannotFailCostsNoKernel) {
  OnnxGraph graph;
  graph.input("x", float32, {4}).input("sum", float32, {4}).node("Add", {"sum", "x"}, {"next"}).output("next");
  Plan plan = Session{load(graph), summing()}.prepare();
  EXPECT_FALSE(plan.can_fail());
  const runtime::Executor& executor = runtime::executor_of(plan);
  const Memory x = Buffer<float>{counted_device(), 4};
  const std::size_t copy_of_state = 1;
  EXPECT_EQ(executor.record({{"x", x}}, {}, Buffer<std::int32_t>{counted_device(), 1}).size(),
            plan.kernel_count() + copy_of_state);
}

TEST(State, ThatDecidesABranchIsReadFromTheDevice) {
  OnnxGraph graph;
  graph.input("is_on", boolean, {}).input("x", float32, {}).node("Not", {"is_on"}, {"flipped"});
  graph.node("If", {"is_on"}, {"y"},
             {{"then_branch", OnnxGraph{}.node("Abs", {"x"}, {"on"}).output("on")},
              {"else_branch", OnnxGraph{}.node("Neg", {"x"}, {"off"}).output("off")}});
  Session session{load(graph.output("y").output("flipped")), {.state = {{"flipped", "is_on"}}}};
  Plan plan = session.prepare({}, {{"x", number(1)}, {"is_on", truth(false)}});
  for (const float expected : {-1.0F, 1.0F, -1.0F, 1.0F}) {
    EXPECT_THAT(values(session.run({{"x", number(1)}}).at("y")), ElementsAre(expected));
    plan.replay(Stream{counted_device()}).wait();
    EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(expected));
  }
}

TEST(State, NamesEachMistake) {
  const auto open = [](const std::vector<Feedback>& state) {
    Session{accumulator(), {.state = state}}.run({{"sum", list({0})}});
  };
  EXPECT_THAT([&] { open({{"sum", "next"}}); }, fails_with("no input 'next'"));
  EXPECT_THAT([&] { open({{"next", "sum"}, {"y", "sum"}}); }, fails_with("'sum' is named twice"));
  EXPECT_THAT([&] { open({{"next", "at"}}); }, fails_with("cannot feed the input 'at'"));
}

}  // namespace
}  // namespace reprise::testing
