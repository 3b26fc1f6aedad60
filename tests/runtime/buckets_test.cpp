// What a new shape costs, counted at the driver table.
#include <algorithm>
#include <numeric>
#include <random>

#include "ir/builder.hpp"
#include "onnx/reader.hpp"
#include "runtime/models.hpp"
#include "runtime/session.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;

Tensor ramp(const Shape& shape, float first = 0) {
  Tensor tensor{float32, shape};
  const std::span<float> all = tensor.mutable_values<float>();
  std::iota(all.begin(), all.end(), first);
  return tensor;
}

Tensor waves(const Shape& shape) {
  Tensor tensor = ramp(shape);
  for (float& value : tensor.mutable_values<float>()) value = std::sin(value);
  return tensor;
}

void expect_only_replays(const DriverCalls& calls, int replays) {
  EXPECT_EQ(calls.replays, replays);
  EXPECT_EQ(calls.allocations + calls.instantiations + calls.node_updates + calls.modules, 0);
}

/// Each new plan or segment needs a graph, which is either made or taken from the cache.
std::uint64_t graphs_so_far() { return graph_cache_stats().hits + graph_cache_stats().misses; }

/// Attention over x, [batch, length, 16], and the mean of its rows.
OnnxGraph encoder() {
  OnnxGraph graph;
  graph.input("x", float32, {"batch", "length", 16}).initializer("w", waves({16, 16}));
  graph.initializer("rows", indices({1})).node("MatMul", {"x", "w"}, {"q"});
  graph.node("Transpose", {"x"}, {"k"}, {{"perm", Shape{0, 2, 1}}}).node("MatMul", {"q", "k"}, {"scores"});
  graph.node("Softmax", {"scores"}, {"weights"}).node("MatMul", {"weights", "x"}, {"y"});
  return graph.node("ReduceMean", {"y", "rows"}, {"mean"}).output("y").output("mean");
}

TEST(Buckets, ANewShapeIsOneReplayAndMatchesItsOwnPlan) {
  const Model model = load(encoder());
  Session session{model};
  session.run({{"x", waves({3, 20, 16})}});
  for (const Shape& shape : {Shape{2, 17, 16}, Shape{4, 32, 16}, Shape{3, 25, 16}}) {
    Tensors results;
    const std::uint64_t graphs = graphs_so_far();
    const DriverCalls calls = calls_of([&] { results = session.run({{"x", waves(shape)}}); });
    expect_only_replays(calls, 1);
    EXPECT_EQ(calls.copies, 0);
    EXPECT_EQ(graphs_so_far(), graphs);

    Plan exact = session.prepare({}, {{"x", waves(shape)}});
    exact.replay(Stream{model.device()}).wait();
    for (const auto& [name, result] : results) {
      EXPECT_EQ(result.shape(), exact.output_tensor(name).shape());
      EXPECT_THAT(values(result), ::testing::Pointwise(::testing::FloatNear(1e-5F), values(exact.output_tensor(name))));
    }
  }
}

TEST(Buckets, ResultsDoNotDependOnWhichShapeCameFirst) {
  const std::vector<Shape> shapes{{2, 9, 16}, {2, 16, 16}, {4, 13, 16}, {1, 16, 16}, {3, 17, 16}};
  Session forward{load(encoder())};
  std::vector<std::vector<float>> expected;
  expected.reserve(shapes.size());
  for (const Shape& shape : shapes) expected.push_back(values(forward.run({{"x", waves(shape)}}).at("y")));
  Session backward{load(encoder())};
  for (std::size_t i = shapes.size(); i-- > 0;)
    EXPECT_EQ(values(backward.run({{"x", waves(shapes[i])}}).at("y")), expected[i]);
}

TEST(Buckets, ALargeInputAndOutputAreCopiedAtTheirLiveSize) {
  Session session{load(OnnxGraph{}.input("x", float32, {"n"}).node("Neg", {"x"}, {"y"}).output("y"))};
  for (const std::int64_t length : {300'001, 524'288, 262'145}) {
    std::vector<float> expected = values(ramp({length}));
    for (float& value : expected) value = -value;
    EXPECT_EQ(values(session.run({{"x", ramp({length})}}).at("y")), expected);
  }
}

TEST(Buckets, AStateThatGrowsNeedsAPlanForEachDoubling) {
  OnnxGraph graph;
  graph.input("past", float32, {2, "n"}).input("x", float32, {2, 1}).initializer("axes", indices({1}));
  graph.node("Concat", {"past", "x"}, {"present"}, {{"axis", 1}}).node("ReduceSum", {"present", "axes"}, {"sum"});
  Session session{load(graph.output("present").output("sum")), {.state = {{"present", "past"}}}};
  for (const bool is_second_pass : {false, true}) {
    const std::uint64_t graphs = graphs_so_far();
    for (int step = 1; step <= 100; ++step) {
      const auto x = static_cast<float>(step);
      Tensors inputs{{"x", tensor_of<float>({2, 1}, {x, -1})}};
      if (step == 1) inputs.emplace("past", Tensor{float32, {2, 0}});
      Tensors results;
      const DriverCalls calls = calls_of([&] { results = session.run(inputs); });
      ASSERT_THAT(values(results.at("sum")), ::testing::ElementsAre(x * (x + 1) / 2, -x));
      if (is_second_pass || step > 66) expect_only_replays(calls, 1);
    }
    // For 0, 1, 2..4, and each doubling up to 128.
    EXPECT_EQ(graphs_so_far() - graphs, is_second_pass ? 0 : 8);
  }
}

TEST(Buckets, AnInputsValueIsASymbol) {
  OnnxGraph graph;
  graph.input("x", float32, {100}).input("start", int64, {1}).initializer("three", indices({3}));
  graph.node("Add", {"start", "three"}, {"end"}).node("Slice", {"x", "start", "end"}, {"y"}).output("y");
  Session session{load(graph)};
  session.run({{"x", ramp({100})}, {"start", indices({5})}});
  for (const int start : {0, 1, 50, 96}) {
    Tensors results;
    expect_only_replays(calls_of([&] { results = session.run({{"x", ramp({100})}, {"start", indices({start})}}); }), 1);
    EXPECT_EQ(values(results.at("y")), values(ramp({3}, static_cast<float>(start))));
  }
  EXPECT_EQ(values(session.run({{"x", ramp({100})}, {"start", indices({99})}}).at("y")), values(ramp({1}, 99)));
}

TEST(Buckets, ASizeFromFloatArithmeticIsComputedOnTheHost) {
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).initializer("zero", indices({0})).node("Shape", {"x"}, {"shape"});
  graph.node("Cast", {"shape"}, {"real"}, {{"to", 1}}).node("Sqrt", {"real"}, {"root"});
  graph.node("Cast", {"root"}, {"end"}, {{"to", 7}}).node("Slice", {"x", "zero", "end"}, {"y"}).output("y");
  Session session{load(graph)};
  session.run({{"x", ramp({200})}});
  for (const auto& [length, root] : {std::pair{143, 11}, {144, 12}, {256, 16}}) {
    const Tensors inputs{{"x", ramp({length})}};
    Tensors results;
    expect_only_replays(calls_of([&] { results = session.run(inputs); }), 1);
    EXPECT_EQ(values(results.at("y")), values(ramp({root})));
  }
}

TEST(Buckets, TheHostComputesNothingForSizesThatBreakTheGuards) {
  const ir::Size n = ir::Size::symbol(0, {2, 100});
  ir::Builder builder;
  const ir::Value sum = builder.reduce(ir::Function::add, builder.iota(n), {0}, true);
  lowering::Assumptions assumed{.derivations = {{std::move(builder).finish({sum}), {}, 1, true, indices({0})}},
                                .guards = {{{2, 100}, {0, 5000}}, {{10 - n, ir::Guards::Relation::not_negative}}},
                                .example = {4, 6}};
  std::vector<std::int64_t> symbols{5};
  ASSERT_TRUE(assumed.hold(symbols, 1, {}));
  EXPECT_EQ(symbols[1], 10);
  symbols = {11};
  EXPECT_FALSE(assumed.hold(symbols, 1, {}));
  EXPECT_EQ(assumed.derivations[0].result.values<std::int64_t>()[0], 10);
}

TEST(Buckets, ASizeFromDataCostsAReadBackAndNoNewPlan) {
  Session session{load(OnnxGraph{}.input("x", float32, {64}).node("NonZero", {"x"}, {"y"}).output("y"))};
  const auto run = [&](std::int64_t ones) {
    Tensor x{float32, {64}};
    std::ranges::fill(x.mutable_values<float>().last(ones), 1.0F);
    const Tensor y = session.run({{"x", x}}).at("y");
    EXPECT_EQ(y.shape(), (Shape{1, ones}));
    EXPECT_EQ(y.values<std::int64_t>().front(), 64 - ones);
  };
  run(20);
  for (std::int64_t ones = 17; ones <= 32; ++ones) expect_only_replays(calls_of([&] { run(ones); }), 2);
}

TEST(Buckets, KernelsThatNoPlanUsesDoNotPileUp) {
  const std::vector<std::byte> file =
      OnnxGraph{}.input("x", float32, {"n"}).node("Neg", {"x"}, {"y"}).output("y").model();
  const auto model = std::make_shared<runtime::LoadedModel>(counted_device(), onnx::read_model_bytes(file));
  model->loader.set_most_kernels(2);
  runtime::Session session{model, {}};
  const Stream stream{counted_device()};
  const auto prepared = [&](std::int64_t length) {
    return session.prepare({{float32, {length}, ramp({length}, 1)}}, {});
  };
  const auto last_of = [&](runtime::Executor& executor) {
    executor.start(stream, true);
    executor.wait();
    return values(executor.outputs()[0].host).back();
  };
  const auto kept = prepared(3);
  EXPECT_EQ(calls_of([&] { prepared(3); }).modules, 0);
  prepared(5);
  prepared(7);
  // This plan is made while its kernel is still loaded, and loaded after that has been forgotten.
  EXPECT_EQ(last_of(prepared(5)->executor()), -5);
  EXPECT_EQ(model->loader.function_count(), 4);
  EXPECT_EQ(last_of(kept->executor()), -3);
}

/// Each step puts the state's sum in front of it. With `may_stop`, only the data says when the loop ends.
OnnxGraph growing_loop(bool may_stop) {
  OnnxGraph body;
  body.input("i", int64, {}).input("go", boolean, {}).input("state", float32, {"n"});
  body.node("ReduceMax", {"state"}, {"most"}).node("Add", {"most", "one"}, {"next"});
  body.node("Concat", {"next", "state"}, {"longer"}, {{"axis", 0}}).node("Less", {"next", "limit"}, {"more"});
  body.output(may_stop ? "more" : "go").output("longer").output("next");
  OnnxGraph graph;
  graph.input("x", float32, {1}).input("steps", int64, {}).input("limit", float32, {});
  graph.initializer("yes", truth(true)).initializer("one", number(1));
  return graph.node("Loop", {"steps", "yes", "x"}, {"y", "all"}, {{"body", body}}).output("y").output("all");
}

void expect_counts_down(const Tensors& results, std::int64_t steps) {
  std::vector<float> expected = values(ramp({steps + 1}));
  std::ranges::reverse(expected);
  EXPECT_EQ(values(results.at("y")), expected);
  EXPECT_EQ(values(results.at("all")), values(ramp({steps}, 1)));
}

TEST(GrowingLoops, OfKnownLengthAreOneBodyInOneGraph) {
  const Model model = load(growing_loop(false));
  Plan plan = Session{model}.prepare({}, {{"x", list({0})}, {"steps", count(300)}, {"limit", number(0)}});
  plan.replay(Stream{model.device()}).wait();
  expect_counts_down({{"y", plan.output_tensor("y")}, {"all", plan.output_tensor("all")}}, 300);
  EXPECT_FALSE(plan.has_cuts());
  EXPECT_LE(model.compiled_kernels(), 10);
}

TEST(GrowingLoops, OfOpenLengthSkipTheIterationsThatARunLacks) {
  Session session{load(growing_loop(false))};
  const auto run = [&](std::int64_t steps) {
    expect_counts_down(session.run({{"x", list({0})}, {"steps", count(steps)}, {"limit", number(0)}}), steps);
  };
  run(20);
  for (const std::int64_t steps : {17, 32, 18, 25}) expect_only_replays(calls_of([&] { run(steps); }), 1);
}

TEST(GrowingLoops, ThatTheHostDrivesNeedAFewGraphsForEachDoubling) {
  Session session{load(growing_loop(true))};
  const auto run = [&](std::int64_t steps) {
    const Tensor limit = number(static_cast<float>(steps));
    expect_counts_down(session.run({{"x", list({0})}, {"steps", count(1000)}, {"limit", limit}}), steps);
  };
  const std::uint64_t graphs = graphs_so_far();
  run(100);
  EXPECT_LE(graphs_so_far() - graphs, 20);
  for (const std::int64_t steps : {90, 120, 65}) EXPECT_EQ(calls_of([&] { run(steps); }).instantiations, 0);
  for (const std::int64_t steps : {1, 2, 3, 8, 9}) run(steps);
}

}  // namespace
}  // namespace reprise::testing
