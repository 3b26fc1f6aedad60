#include "reprise/reach.hpp"

#include "runtime/models.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;

std::string spans_of(const Reach& reach) {
  std::string text;
  for (const std::optional<Reach::Span>& span : reach.spans)
    text += span ? std::to_string(span->first) + ".." + std::to_string(span->last) + " " : "none ";
  return text;
}

TEST(Reach, CountsPaddingAsThePositionsItStandsInFor) {
  OnnxGraph graph;
  graph.input("x", float32, {1, 1, "n"}).initializer("w", tensor_of<float>({1, 1, 3}, {1, 2, 3}));
  graph.node("Conv", {"x", "w"}, {"y"}, {{"pads", Shape{4, 2}}, {"dilations", Shape{2}}, {"strides", Shape{3}}});
  const Model model = load(graph.output("y"));
  const Reach reach = model.reach({.input = "x", .output = "y", .shapes = {{"x", {1, 1, 8}}}});
  EXPECT_EQ(spans_of(reach), "-4..0 -1..3 2..6 5..9 ");
  EXPECT_EQ(reach.widest_node, "y (Conv)");
  EXPECT_EQ(model.compiled_kernels(), 0);
}

TEST(Reach, FollowsAnyAxisAndKnowsState) {
  OnnxGraph graph;
  graph.input("x", float32, {3, 2}).input("h", float32, {1, 2}).initializer("axis", count(0));
  graph.node("CumSum", {"x", "axis"}, {"sums"}).node("Add", {"sums", "h"}, {"y"}).node("Neg", {"h"}, {"z"});
  const Model model = load(graph.output("y").output("z"));
  EXPECT_EQ(spans_of(model.reach({"x", "y", 0, 0})), "-1..0 -1..1 -1..2 ");
  EXPECT_EQ(spans_of(model.reach({"x", "y", 0, 0, {}, {}, {"h"}})), "0..0 0..1 0..2 ");
  EXPECT_EQ(spans_of(model.reach({"x", "y"})), "0..0 1..1 ");
  EXPECT_EQ(spans_of(model.reach({"x", "z"})), "none none ");
  EXPECT_THAT([&] { model.reach({"x", "y", 2}); }, fails_with("has no axis 2"));
  EXPECT_THAT([&] { model.reach({"x", "w"}); }, fails_with("no output 'w'"));
}

TEST(Reach, GrowsWithEachStepOfALoop) {
  OnnxGraph body;
  body.input("step", int64, {}).input("goes_on", boolean, {}).input("from", float32, {1, 1, 4});
  body.node("MaxPool", {"from"}, {"to"}, {{"kernel_shape", Shape{2}}, {"pads", Shape{1, 0}}});
  OnnxGraph graph;
  graph.input("x", float32, {1, 1, 4}).initializer("steps", count(21));
  graph.node("Loop", {"steps", "", "x"}, {"y"}, {{"body", body.output("goes_on").output("to")}});
  EXPECT_EQ(spans_of(load(graph.output("y")).reach({"x", "y"})), "-21..0 -20..1 -19..2 -18..3 ");
}

}  // namespace
}  // namespace reprise::testing
