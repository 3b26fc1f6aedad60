#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "ir/host_math.hpp"
#include "runtime/models.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;

constexpr std::int64_t kCount = 40'000;
// Six standard errors of a mean of kCount draws whose deviation is 1.
constexpr double kMargin = 0.03;

double mean_of(const std::vector<float>& x, int power = 1) {
  return std::accumulate(x.begin(), x.end(), 0.0, [&](double sum, float each) { return sum + std::pow(each, power); }) /
         static_cast<double>(x.size());
}

OnnxGraph noise(const std::vector<OnnxAttribute>& attributes) {
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).node("RandomUniformLike", {"x"}, {"a"}, attributes);
  return graph.node("RandomUniformLike", {"x"}, {"b"}, attributes).output("a").output("b");
}

TEST(RandomNumbers, FollowTheirDistributions) {
  const OnnxAttribute shape{"shape", Shape{kCount}};
  const OnnxAttribute seed{"seed", 1.0};
  OnnxGraph graph;
  graph.initializer("chances", list(std::vector<float>(kCount, 0.25F))).initializer("yes", truth(true));
  graph.initializer("logits", tensor_of<float>({1, 3}, {0, -INFINITY, std::log(3.0F)}))
      .initializer("ratio", number(0.75));
  graph.node("RandomUniform", {}, {"uniform"}, {shape, seed, {"low", -1.0}, {"high", 3.0}}).output("uniform");
  graph.node("RandomUniform", {}, {"half"}, {shape, seed, {"dtype", 10}}).output("half", float16);
  graph.node("RandomNormal", {}, {"normal"}, {shape, seed, {"mean", 2.0}, {"scale", 0.5}}).output("normal");
  graph.node("RandomNormalLike", {"chances"}, {"wide"}, {seed, {"dtype", 11}}).output("wide", float64);
  graph.node("Bernoulli", {"chances"}, {"coin"}, {seed}).output("coin");
  graph.node("Multinomial", {"logits"}, {"class"}, {seed, {"sample_size", kCount}}).output("class", int32);
  graph.node("Dropout", {"chances", "ratio", "yes"}, {"dropped", "mask"}, {{"seed", 1}})
      .output("dropped")
      .output("mask");
  const Tensors results = Session{load(graph)}.run({});
  const auto drawn = [&](const char* name) { return values(ir::host::cast(results.at(name), float32)); };

  EXPECT_NEAR(mean_of(drawn("uniform")), 1, kMargin);
  EXPECT_NEAR(mean_of(drawn("uniform"), 2), 1 + 16.0 / 12, 3 * kMargin);
  EXPECT_GE(std::ranges::min(drawn("uniform")), -1);
  EXPECT_LT(std::ranges::max(drawn("half")), 1);
  EXPECT_NEAR(mean_of(drawn("half")), 0.5, kMargin / 3);
  EXPECT_NEAR(mean_of(drawn("normal")), 2, kMargin / 2);
  EXPECT_NEAR(mean_of(drawn("normal"), 2), 4.25, 2 * kMargin);
  EXPECT_NEAR(mean_of(drawn("wide"), 4), 3, 10 * kMargin);
  EXPECT_NEAR(mean_of(drawn("coin")), 0.25, kMargin / 2);
  EXPECT_NEAR(mean_of(drawn("class")), 1.5, kMargin);
  EXPECT_EQ(std::ranges::count(drawn("class"), 1), 0);
  EXPECT_NEAR(mean_of(drawn("mask")), 0.25, kMargin / 2);
  EXPECT_EQ(drawn("dropped"), drawn("mask"));
}

TEST(RandomNumbers, AreNewInEachReplayNodeAndShape) {
  Session session{load(noise({}))};
  Plan plan = session.prepare({{"x", {4}}});
  Graph graph{counted_device()};
  plan.add_to(graph);
  Executable outer = graph.instantiate();
  const Stream stream{counted_device()};
  std::set<std::pair<float, float>> seen;
  const auto note = [&](const Tensor& drawn) { seen.emplace(values(drawn)[0], values(drawn)[1]); };
  for (int run = 0; run < 3; ++run) {
    plan.replay(stream).wait();
    note(plan.output_tensor("a"));
    note(plan.output_tensor("b"));
    outer.replay(stream).wait();
    note(plan.output_tensor("a"));
    note(session.run({{"x", Tensor{float32, {4 + run}}}}).at("a"));
  }
  EXPECT_EQ(seen.size(), 12);
  EXPECT_FALSE(plan.has_cuts());
}

TEST(RandomNumbers, ASeedGivesEverySessionTheSameSequence) {
  const auto two_runs = [](double seed) {
    Session session{load(noise({{"seed", seed}}))};
    const Tensors inputs{{"x", Tensor{float32, {4}}}};
    return std::vector{values(session.run(inputs).at("a")), values(session.run(inputs).at("a"))};
  };
  const auto runs = two_runs(1);
  EXPECT_EQ(runs, two_runs(1));
  EXPECT_NE(runs, two_runs(2));
  EXPECT_NE(runs[0], runs[1]);
}

TEST(RandomNumbers, AreNewInEachStepOfALoopAndTheSameOnBothSidesOfACut) {
  OnnxGraph body;
  body.input("i", int64, {})
      .input("go", boolean, {})
      .node("RandomUniform", {}, {"row"}, {{"shape", Shape{1}}, {"seed", 3.0}});
  OnnxGraph graph;
  graph.initializer("steps", count(20)).initializer("half", number(0.5));
  graph.node("Loop", {"steps", ""}, {"rows"}, {{"body", body.output("go").output("row")}}).output("rows");
  graph.node("RandomUniform", {}, {"drawn"}, {{"shape", Shape{100}}}).node("Less", {"drawn", "half"}, {"is_low"});
  graph.node("Compress", {"drawn", "is_low"}, {"low"}).node("RandomUniformLike", {"low"}, {"more"});
  const Tensors results = Session{load(graph.output("low").output("more"))}.run({});
  const std::vector<float> rows = values(results.at("rows"));
  EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), 20);
  EXPECT_LT(std::ranges::max(values(results.at("low"))), 0.5);
}

}  // namespace
}  // namespace reprise::testing
