#include "runtime/models.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::ElementsAre;

/// y = next = sum + x * gain, where `gain` and `sum` have initializers.
Model with_defaults() {
  OnnxGraph graph;
  graph.input("gain", float32, {2}).input("x", float32, {"n", 2}).input("sum", float32, {1, 2});
  graph.initializer("gain", list({2, 3})).initializer("sum", tensor_of<float>({1, 2}, {100, 200}));
  graph.node("Mul", {"x", "gain"}, {"scaled"}).node("Add", {"sum", "scaled"}, {"next"});
  return load(graph.node("Identity", {"next"}, {"y"}).output("next").output("y"));
}

Tensor row_of_ones() { return tensor_of<float>({1, 2}, {1, 1}); }

TEST(OptionalInputs, AreListedApartAndOverrideTheirInitializers) {
  const Model model = with_defaults();
  ASSERT_EQ(model.inputs().size(), 1);
  ASSERT_EQ(model.optional_inputs().size(), 2);
  EXPECT_EQ(model.optional_inputs()[0].name, "gain");
  Session session{model};
  const Tensor x = row_of_ones();
  const auto run_each_way = [&] {
    EXPECT_THAT(values(session.run({{"x", x}}).at("y")), ElementsAre(102, 203));
    EXPECT_THAT(values(session.run({{"x", x}, {"gain", list({5, 7})}}).at("y")), ElementsAre(105, 207));
    EXPECT_THAT(values(session.run({{"x", x}, {"sum", x}}).at("y")), ElementsAre(3, 4));
  };
  run_each_way();
  const std::size_t kernels = model.compiled_kernels();
  run_each_way();
  EXPECT_EQ(model.compiled_kernels(), kernels);
  EXPECT_THAT([&] { session.run({{"x", x}, {"gain", list({5})}}); }, fails_with("must have the shape"));
  EXPECT_THAT([&] { session.run({{"gain", list({5, 7})}}); }, fails_with("'x' was not given"));
}

TEST(OptionalInputs, APlanHasThoseThatItWasPreparedWith) {
  Session session{with_defaults()};
  const Stream stream{counted_device()};
  Plan plain = session.prepare({}, {{"x", row_of_ones()}});
  Plan open = session.prepare({{"gain", {2}}}, {{"x", row_of_ones()}});
  plain.replay(stream).wait();
  EXPECT_THAT(values(plain.output_tensor("y")), ElementsAre(102, 203));
  EXPECT_THAT([&] { plain.input<float>("gain"); }, fails_with("no input 'gain'"));
  open.input<float>("gain")[0] = 9;
  open.replay(stream).wait();
  EXPECT_THAT(values(open.output_tensor("y")), ElementsAre(109, 203));
}

TEST(OptionalInputs, AWarmUpCoversThoseThatItNames) {
  const Model model = with_defaults();
  Session session{model};
  session.warm_up({{"n", {{1}, {4}}}}, {.values = {{"gain", list({1, 1})}}});
  const std::size_t kernels = model.compiled_kernels();
  EXPECT_THAT(values(session.run({{"x", row_of_ones()}, {"gain", list({5, 7})}}).at("y")), ElementsAre(105, 207));
  EXPECT_EQ(model.compiled_kernels(), kernels);
}

TEST(OptionalInputs, StateStartsAsItsInitializerAndServesEveryVariant) {
  Session session{with_defaults(), {.state = {{"next", "sum"}}}};
  const Tensor x = row_of_ones();
  EXPECT_THAT(values(session.run({{"x", x}}).at("y")), ElementsAre(102, 203));
  EXPECT_THAT(values(session.run({{"x", x}, {"gain", list({5, 7})}}).at("y")), ElementsAre(107, 210));
  EXPECT_THAT(values(session.run({{"x", x}}).at("y")), ElementsAre(109, 213));
  session.reset();
  EXPECT_THAT(values(session.run({{"x", x}}).at("y")), ElementsAre(102, 203));
  Plan plan = session.prepare({}, {{"x", x}});
  plan.replay(Stream{counted_device()}).wait();
  EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(102, 203));
}

}  // namespace
}  // namespace reprise::testing
